// Package tenants has an overlay for each way to lay tenants out over brokers, and their tests.
// docs/tenants.md explains them.
package tenants
