package admin

// PathLink is where one broker opens its link to another. A GET upgrades the connection to LinkProtocol.
const PathLink = "/v1/link"

// LinkProtocol names the frames that brokers exchange. It changes whenever an older release could misread them.
const LinkProtocol = "holdfast-link/1"
