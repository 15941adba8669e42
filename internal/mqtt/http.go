package mqtt

// HTTPClientID stands as the client ID of whatever is published by HTTP. Each connection's session has it as a prefix.
const HTTPClientID = "$http"
