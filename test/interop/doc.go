// Package interop runs other makers' MQTT clients against Holdfast: Mosquitto's commands, Paho's
// two Go libraries and MQTT.js. Its tests need the build tag long, and Node.js with npm.
package interop
