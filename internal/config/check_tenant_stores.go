package config

func (c checker) checkTenantStores() {}
