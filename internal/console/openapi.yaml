# The console serves this as JSON. Its tests hold every route, parameter and answer against it.
openapi: 3.1.0
info:
  title: Holdfast console
  version: "1"
  description: |
    Within a version, routes and fields are added and never removed, so ignore the fields that you do not know.
    Times are UTC. A parameter that a route does not have is refused.

    An operation's x-role is the least that it needs: `tenant`, a tenant's own viewer, who then gets only that tenant's
    data; `viewer`, of the tenant system; or `admin`.
servers:
  - url: /api/v1
security:
  - password: []
  - token: []
tags: [{name: Login}, {name: Messages}, {name: Devices}, {name: Drops}, {name: Operation}, {name: Access}]

paths:
  /login:
    post:
      operationId: logIn
      summary: Log a browser in
      description: "Sets a cookie, which counts only together with the key."
      tags: [Login]
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/LoginRequest"}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Login"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /token:
    post:
      operationId: getToken
      summary: Trade a password or a link for a token
      tags: [Login]
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/LoginRequest"}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Login"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /logout:
    post:
      operationId: logOut
      summary: End the session of the cookie or token
      tags: [Login]
      security: [{}, {password: []}, {token: []}]
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Login"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /session:
    get:
      operationId: getLogin
      summary: Who is logged in
      description: Empty before a login.
      tags: [Login]
      security: [{}, {password: []}, {token: []}]
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Login"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /openapi.json:
    get:
      operationId: getDescription
      summary: This description
      tags: [Login]
      security: []
      responses:
        "200": {description: Success, content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Problem"}
  /messages:
    get:
      operationId: listMessages
      summary: Find stored messages
      tags: [Messages]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/device"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/MessageList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /messages/follow:
    get:
      operationId: followMessages
      summary: Follow messages as they are stored
      description: "Server-sent events, one each second, for an hour at most. The data of each is a FollowEvent."
      tags: [Messages]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/device"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/topic"
        - {name: since, in: query, description: Start with the latest that were stored from this time on; a minute ago by default., schema: {type: string}}
        - {name: limit, in: query, description: The most messages in one event., schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
      responses:
        "200": {description: Success, content: {text/event-stream: {schema: {type: string}, x-event: {$ref: "#/components/schemas/FollowEvent"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /messages/export:
    get:
      operationId: exportMessages
      summary: Export messages
      description: "An export that breaks off ends in a line that starts with INCOMPLETE, and its transfer fails."
      tags: [Messages]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/device"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/exportOrder"
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/fields"
      responses:
        "200": {description: Success, content: {text/csv: {schema: {type: string}}, application/jsonl: {schema: {type: string}, x-line: {$ref: "#/components/schemas/Message"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /messages/export/link:
    get:
      operationId: linkExport
      summary: "A URL from which this browser can download an export, for a minute"
      tags: [Messages]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/device"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/exportOrder"
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/fields"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Link"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /failed:
    get:
      operationId: listFailures
      summary: Find messages that could not be stored
      tags: [Messages]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/device"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/entry"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/FailureList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /failed/count:
    get:
      operationId: countFailures
      summary: Count those that a retry or a dismissal would take
      description: The reason replaced counts only if the filter names it.
      tags: [Messages]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/device"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/entry"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/FailedCount"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /failed/retry:
    post:
      operationId: retryFailures
      summary: Process them again
      tags: [Messages]
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/device"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/entry"
        - $ref: "#/components/parameters/atMost"
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, maxProperties: 0}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Retried"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /failed/dismiss:
    post:
      operationId: dismissFailures
      summary: Clear them
      tags: [Messages]
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/device"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/entry"
        - $ref: "#/components/parameters/atMost"
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, maxProperties: 0}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Dismissed"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /trace:
    get:
      operationId: trace
      summary: What became of one message or command
      tags: [Messages]
      x-role: viewer
      parameters:
        - {name: id, in: query, required: true, description: Its ID., schema: {type: string}}
        - {name: tenant, in: query, required: true, description: Its tenant., schema: {type: string}}
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Trail"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /audit:
    get:
      operationId: getAudit
      summary: "The running audit, or the last"
      tags: [Messages]
      x-role: viewer
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: startAudit
      summary: Start an audit
      description: One runs at a time.
      tags: [Messages]
      x-role: viewer
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/AuditRequest"}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /audit/stop:
    post:
      operationId: stopAudit
      summary: Stop it
      tags: [Messages]
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, maxProperties: 0}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /devices:
    get:
      operationId: listDevices
      summary: "List devices, by tenant and name"
      tags: [Devices]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/tenant"
        - {name: search, in: query, description: "A part of the name, in any case.", schema: {type: string}}
        - {name: online, in: query, description: "Only those that are connected, or are not.", schema: {type: string, enum: ["true", "false"]}}
        - {name: broker, in: query, description: "Where they are, or were last.", schema: {type: string}}
        - {name: role, in: query, description: Their role., schema: {type: string}}
        - {name: silent, in: query, description: "A duration, or true for longer than the role expects.", schema: {type: string}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/DeviceList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /device:
    get:
      operationId: getDevice
      summary: One device
      description: "404 if it has never connected."
      tags: [Devices]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/deviceTenant"
        - $ref: "#/components/parameters/deviceName"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Device"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /device/messages:
    get:
      operationId: listDeviceMessages
      summary: A device's latest messages
      description: "Answers within seconds in a store of any size. If the time runs out, problems says so, and next goes on."
      tags: [Devices]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/deviceTenant"
        - $ref: "#/components/parameters/deviceName"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/DeviceMessageList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /device/fields:
    get:
      operationId: listDeviceFields
      summary: The numeric fields of a device's latest messages
      tags: [Devices]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/deviceTenant"
        - $ref: "#/components/parameters/deviceName"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/chartBy"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Survey"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /device/series:
    get:
      operationId: getDeviceSeries
      summary: Those fields over time
      description: The span is the last day by default.
      tags: [Devices]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/deviceTenant"
        - $ref: "#/components/parameters/deviceName"
        - {name: field, in: query, required: true, description: A JSON Pointer for each line., schema: {type: array, items: {type: string}, maxItems: 6}}
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/chartBy"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - {name: buckets, in: query, description: "The span is cut into so many parts, of which each keeps its least and greatest value.", schema: {type: integer, minimum: 1, maximum: 2000, default: 500}}
        - {name: unknown, in: query, description: What to do about a field that the device does not send., schema: {type: string, enum: [refuse, empty], default: refuse}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Series"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /device/sessions:
    get:
      operationId: listDeviceSessions
      summary: A device's sessions
      tags: [Devices]
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/deviceTenant"
        - $ref: "#/components/parameters/deviceName"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/SessionList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /commands:
    get:
      operationId: listCommands
      summary: Find commands
      tags: [Devices]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/tenant"
        - {name: device, in: query, description: The device's whole name. It needs tenant., schema: {type: string}}
        - {name: id, in: query, description: The command's ID., schema: {type: string}}
        - {name: state, in: query, description: Its state., schema: {type: string, enum: [pending, delivered, rejected, expired, cancelled, replaced, late, unknown]}}
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/CommandList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /command:
    get:
      operationId: getCommand
      summary: One command
      tags: [Devices]
      x-role: tenant
      parameters:
        - {name: entry, in: query, required: true, description: Its _id., schema: {type: string}}
        - $ref: "#/components/parameters/tenant"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/ShownCommand"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /commands/send:
    post:
      operationId: sendCommand
      summary: Store a command for a device
      tags: [Devices]
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SendRequest"}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Command"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /commands/cancel:
    post:
      operationId: cancelCommand
      summary: Cancel a pending command
      description: "409 if it has finished."
      tags: [Devices]
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CancelRequest"}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/CancellationList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /drops:
    get:
      operationId: listDrops
      summary: "List dropped messages, the latest first"
      tags: [Drops]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/dropSearch"
        - $ref: "#/components/parameters/dropTopic"
        - $ref: "#/components/parameters/topicMatch"
        - $ref: "#/components/parameters/dropClient"
        - $ref: "#/components/parameters/clientMatch"
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/dropReason"
        - $ref: "#/components/parameters/direction"
        - $ref: "#/components/parameters/qos"
        - $ref: "#/components/parameters/clientType"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/offset"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/DropList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /drops/summary:
    get:
      operationId: sumDrops
      summary: Add them up by reason
      tags: [Drops]
      x-role: tenant
      parameters:
        - $ref: "#/components/parameters/dropSearch"
        - $ref: "#/components/parameters/dropTopic"
        - $ref: "#/components/parameters/topicMatch"
        - $ref: "#/components/parameters/dropClient"
        - $ref: "#/components/parameters/clientMatch"
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/dropReason"
        - $ref: "#/components/parameters/direction"
        - $ref: "#/components/parameters/qos"
        - $ref: "#/components/parameters/clientType"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/DropSummary"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /drops/top:
    get:
      operationId: rankDrops
      summary: Rank their topics or clients
      tags: [Drops]
      x-role: tenant
      parameters:
        - {name: by, in: query, required: true, description: What to rank., schema: {type: string, enum: [topic, client]}}
        - {name: find, in: query, description: A part of that., schema: {type: string}}
        - {name: sort, in: query, description: What to order by; drops by default., schema: {type: string, enum: [drops, value, distinct, last]}}
        - {name: order, in: query, description: desc by default., schema: {type: string, enum: [desc, asc]}}
        - $ref: "#/components/parameters/dropSearch"
        - $ref: "#/components/parameters/dropTopic"
        - $ref: "#/components/parameters/topicMatch"
        - $ref: "#/components/parameters/dropClient"
        - $ref: "#/components/parameters/clientMatch"
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/dropReason"
        - $ref: "#/components/parameters/direction"
        - $ref: "#/components/parameters/qos"
        - $ref: "#/components/parameters/clientType"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/offset"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/TopDropList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /status:
    get:
      operationId: getStatus
      summary: The state of every part
      tags: [Operation]
      x-role: viewer
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /rates:
    get:
      operationId: getRates
      summary: "Messages a second, over the last hour"
      description: A rate is absent where its source did not answer.
      tags: [Operation]
      x-role: viewer
      parameters:
        - {name: after, in: query, description: Only later points., schema: {type: string}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Rates"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /traffic:
    get:
      operationId: getTraffic
      summary: "Sizes of messages, and clients that stray from the conventions"
      tags: [Operation]
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/clientTenant"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Traffic"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /sessions:
    get:
      operationId: listSessions
      summary: "List sessions, the latest first"
      tags: [Operation]
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/clientTenant"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/name"
        - {name: client, in: query, description: The whole client ID., schema: {type: string}}
        - {name: type, in: query, description: The client's type., schema: {type: string, enum: [device, application]}}
        - {name: warned, in: query, description: Only those with a warning., schema: {type: string, enum: ["true"]}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/SessionList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /sessions/disconnect:
    post:
      operationId: disconnect
      summary: End one client's connections
      description: "409 if several clients fit, or it has left."
      tags: [Operation]
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/DisconnectRequest"}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/DisconnectedList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /channels:
    get:
      operationId: listChannels
      summary: "List channels, with a page of their consumers"
      tags: [Operation]
      x-role: viewer
      parameters:
        - {name: channel, in: query, description: Only this one., schema: {type: string}}
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/ChannelList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /seek:
    post:
      operationId: seek
      summary: "Move a route, a client or a group in a channel"
      description: A dry run only says what it would do.
      tags: [Operation]
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SeekRequest"}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/MoveList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /processors:
    get:
      operationId: listProcessorGroups
      summary: List processor groups
      tags: [Operation]
      x-role: viewer
      parameters:
        - {name: group, in: query, description: Only this name., schema: {type: string}}
        - {name: state, in: query, description: Only this database of state., schema: {type: string}}
        - {name: limit, in: query, description: "Left out, all.", schema: {type: integer, minimum: 1, maximum: 500}}
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/ProcessorGroupList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /processors/retry:
    post:
      operationId: retrySetAside
      summary: Have a group retry what it has set aside
      tags: [Operation]
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/GroupRequest"}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /processors/dismiss:
    post:
      operationId: dismissSetAside
      summary: Have a group dismiss it
      tags: [Operation]
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/GroupRequest"}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /credentials:
    get:
      operationId: listCredentials
      summary: "List credentials, never with a secret"
      tags: [Access]
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/owner"
        - {name: search, in: query, description: A part of the user name or the name., schema: {type: string}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/CredentialList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /revocations:
    get:
      operationId: listRevocations
      summary: List revoked certificates
      tags: [Access]
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/owner"
        - {name: search, in: query, description: A part of the name or the serial number., schema: {type: string}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/RevocationList"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /credentials/add:
    post:
      operationId: addCredential
      summary: Add a credential
      description: "Without a password, one is generated."
      tags: [Access]
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CredentialRequest"}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/CredentialChange"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /credentials/change:
    post:
      operationId: changeCredential
      summary: Change the fields that are given
      tags: [Access]
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CredentialRequest"}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/CredentialChange"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /credentials/remove:
    post:
      operationId: removeCredential
      summary: Remove a credential
      tags: [Access]
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RemovalRequest"}}}
      responses:
        "200": {description: Success, content: {application/json: {schema: {$ref: "#/components/schemas/CredentialChange"}}}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    password: {type: http, scheme: basic}
    token: {type: http, scheme: bearer}

  responses:
    Problem:
      description: |
        400 and 415: a bad filter, cursor or body. 401: no login. 403: not for this user, or from another site.
        404: no such thing. 409: refused as things are now. 413: too large. 421: an unknown host name.
        429: too many. 503: a source did not answer, or the search ran out of time.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}

  parameters:
    limit: {name: limit, in: query, description: The most rows on a page., schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
    cursor: {name: cursor, in: query, description: "The next of the page before, with the same filters.", schema: {type: string}}
    order: {name: order, in: query, description: "The newest first, or the oldest.", schema: {type: string, enum: [desc, asc], default: desc}}
    tenant: {name: tenant, in: query, description: "An integer or a UUID. A tenant's own user can give no other, and may leave it out.", schema: {type: string}}
    owner: {name: tenant, in: query, description: "A tenant, or system.", schema: {type: string}}
    clientTenant: {name: tenant, in: query, description: "A tenant, system or anonymous.", schema: {type: string}}
    deviceTenant: {name: tenant, in: query, description: The device's tenant. Only a tenant's own user may leave it out., schema: {type: string}}
    deviceName: {name: name, in: query, required: true, description: The device's name., schema: {type: string}}
    device: {name: device, in: query, description: The publisher's whole name., schema: {type: string}}
    id: {name: id, in: query, description: The message's ID., schema: {type: string}}
    topic: {name: topic, in: query, description: An MQTT topic filter., schema: {type: string}}
    since: {name: since, in: query, description: "From this time on: RFC 3339, a date, 18:40, now, or a duration ago such as 2h. Without a zone it is UTC.", schema: {type: string}}
    until: {name: until, in: query, description: "Before this time, in the forms of since.", schema: {type: string}}
    by: {name: by, in: query, description: "The time that since, until and the order go by. Messages that lack it are left out.", schema: {type: string, enum: [stored, received, created], default: stored}}
    chartBy: {name: by, in: query, description: "The time to go by. By default that of creation if most messages have one, or else that of arrival.", schema: {type: string, enum: [stored, received, created]}}
    reason: {name: reason, in: query, description: One of the failureReasons of session., schema: {type: string}}
    entry: {name: entry, in: query, description: One entry's _id., schema: {type: string}}
    atMost: {name: atMost, in: query, description: Refuse if more entries match., schema: {type: integer, minimum: 1}}
    format: {name: format, in: query, description: CSV or JSON Lines., schema: {type: string, enum: [csv, jsonl], default: csv}}
    fields: {name: fields, in: query, description: "For CSV, only these fields of the payloads: JSON Pointers with commas between them.", schema: {type: string}}
    exportOrder: {name: order, in: query, description: "The oldest first, or the newest.", schema: {type: string, enum: [asc, desc], default: asc}}
    search: {name: search, in: query, description: "A part of a name or client ID, in any case.", schema: {type: string}}
    name: {name: name, in: query, description: The client's whole name., schema: {type: string}}
    offset: {name: offset, in: query, description: Rows to leave out. Prefer cursor., schema: {type: integer, minimum: 0}}
    dropSearch: {name: search, in: query, description: "A part of the topic or the client ID, in any case.", schema: {type: string}}
    dropTopic: {name: topic, in: query, description: See topicMatch., schema: {type: string}}
    dropClient: {name: client, in: query, description: A client ID; see clientMatch., schema: {type: string}}
    topicMatch: {name: topicMatch, in: query, description: "contains, the default, ignores case.", schema: {type: string, enum: [contains, exact]}}
    clientMatch: {name: clientMatch, in: query, description: "contains, the default, ignores case.", schema: {type: string, enum: [contains, exact]}}
    dropReason: {name: reason, in: query, description: "Any of the dropReasons of session. Like the next three, repeated or with commas.", schema: {type: array, items: {type: string}}}
    direction: {name: direction, in: query, description: reception or delivery, schema: {type: array, items: {type: string}}}
    qos: {name: qos, in: query, description: "0, 1 or 2", schema: {type: array, items: {type: string}}}
    clientType: {name: clientType, in: query, description: device or application, schema: {type: array, items: {type: string}}}

  schemas:
    Audit:
      type: object
      required: [running, asked, done, total]
      properties:
        running: {type: boolean}
        asked: {$ref: "#/components/schemas/AuditRequest"}
        done: {type: integer}
        total: {type: integer}
        missing: {type: array, items: {$ref: "#/components/schemas/Copy"}}
        report: {$ref: "#/components/schemas/AuditReport"}
        error: {type: string}
    AuditBook:
      type: object
      required: [broker, route, channel, from, until, records, stored, duplicates, failed, waiting, discarded, removed, possiblyRemoved, purged, altered, missing, inInbox]
      properties:
        broker: {type: string}
        route: {type: string}
        channel: {type: string}
        from: {type: integer}
        until: {type: integer}
        records: {type: integer}
        stored: {type: integer}
        duplicates: {type: integer}
        failed: {type: integer}
        waiting: {type: integer}
        discarded: {type: integer}
        removed: {type: integer}
        possiblyRemoved: {type: integer}
        purged: {type: integer}
        altered: {type: integer}
        missing: {type: integer}
        repaired: {type: integer}
        inInbox: {type: integer}
        dismissed: {type: integer}
    AuditReport:
      type: object
      required: [balanced, startedAt, seconds, books, total, problems, notes]
      properties:
        balanced: {type: boolean}
        startedAt: {type: string, format: date-time}
        seconds: {type: number}
        books: {type: array, items: {$ref: "#/components/schemas/AuditBook"}}
        total: {$ref: "#/components/schemas/AuditSums"}
        commands: {$ref: "#/components/schemas/CommandBooks"}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        notes: {type: array, items: {type: string}}
        spans: {type: array, items: {$ref: "#/components/schemas/SearchedLog"}}
    AuditRequest:
      type: object
      properties:
        broker: {type: string}
        route: {type: string}
        since: {type: string}
    AuditSums:
      type: object
      required: [records, stored, duplicates, failed, waiting, discarded, removed, possiblyRemoved, purged, altered, missing, inInbox]
      properties:
        records: {type: integer}
        stored: {type: integer}
        duplicates: {type: integer}
        failed: {type: integer}
        waiting: {type: integer}
        discarded: {type: integer}
        removed: {type: integer}
        possiblyRemoved: {type: integer}
        purged: {type: integer}
        altered: {type: integer}
        missing: {type: integer}
        repaired: {type: integer}
        inInbox: {type: integer}
        dismissed: {type: integer}
    Broker:
      type: object
      required: [name, state, url, connections, sessions, received, delivered, dropped, clients]
      properties:
        name: {type: string}
        state: {type: string}
        url: {type: string}
        connections: {type: integer}
        sessions: {type: integer}
        received: {type: integer}
        delivered: {type: integer}
        dropped: {type: integer}
        disk: {$ref: "#/components/schemas/DiskStatus"}
        version: {type: string, description: "Absent if it is down, or of the first release."}
        clients: {type: integer, description: Connections other than Holdfast's own.}
        memory: {$ref: "#/components/schemas/MemoryStatus"}
        link: {type: array, items: {$ref: "#/components/schemas/LinkPeer"}}
    Bucket:
      type: object
      required: [first, last, count, min, minAt, max, maxAt]
      properties:
        first: {type: integer, description: "Like last, minAt and maxAt, in milliseconds since 1970."}
        last: {type: integer}
        count: {type: integer}
        min: {type: number}
        minAt: {type: integer}
        max: {type: number}
        maxAt: {type: integer}
        afterGap: {type: boolean, description: No line should lead here from the bucket before.}
    Canary:
      type: object
      required: [at]
      properties:
        at: {type: string, format: date-time}
        roundTripSeconds: {type: number}
        problem: {type: string}
    CancelRequest:
      type: object
      properties:
        entry: {type: string, description: The command's _id. Or give id and tenant.}
        id: {type: string}
        tenant: {type: string}
        device: {type: string}
        all: {type: boolean, description: Allows an ID that several pending commands have.}
    CancellationList:
      type: object
      required: [items, more, problems]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Command"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
    Channel:
      type: object
      required: [broker, name, type, log, floor, end, bytes]
      properties:
        broker: {type: string}
        name: {type: string}
        type: {type: string}
        log: {type: string}
        floor: {type: integer}
        end: {type: integer}
        bytes: {type: integer}
        retired: {type: boolean}
        consumers: {type: array, items: {$ref: "#/components/schemas/Consumer"}}
    ChannelList:
      type: object
      required: [items, more, problems, matched]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Channel"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        matched: {type: integer, description: Of all pages.}
    Command:
      type: object
      required: [_id, id, tenant, device, topic, state, qos, via, arrivedAt, expiresAt, payload, history]
      properties:
        _id: {type: string}
        id: {type: string}
        tenant: {type: string}
        device: {type: string}
        topic: {type: string}
        state: {type: string, description: "pending, delivered, rejected, expired, cancelled, replaced, late or unknown"}
        cause: {type: string}
        inFlight: {type: boolean}
        key: {type: string}
        once: {type: boolean}
        qos: {type: integer}
        retain: {type: boolean}
        via: {type: string}
        sender: {type: string}
        arrivedAt: {type: string, format: date-time}
        expiresAt: {type: string, format: date-time}
        finishedAt: {type: string, format: date-time}
        payload: {type: string, contentEncoding: base64}
        originalSize: {type: integer}
        properties: {$ref: "#/components/schemas/Properties"}
        contentType: {type: string}
        responseTopic: {type: string}
        correlationData: {type: string, contentEncoding: base64}
        payloadFormat: {type: integer}
        source: {$ref: "#/components/schemas/Source"}
        history: {type: [array, "null"], items: {$ref: "#/components/schemas/CommandEvent"}}
        outcome: {type: string, description: "Only from commands/cancel: cancelled, in-flight or unanswered."}
        warnings: {type: array, items: {type: string}, description: Only from commands/send.}
    CommandBooks:
      type: object
      required: [books, total]
      properties:
        books: {type: array, items: {$ref: "#/components/schemas/AuditBook"}}
        total: {$ref: "#/components/schemas/AuditSums"}
    CommandCounts:
      type: object
      required: [pending, oldestSeconds]
      properties:
        pending: {type: integer}
        oldestSeconds: {type: number}
    CommandEvent:
      type: object
      required: [at, event]
      properties:
        at: {type: string, format: date-time}
        event: {type: string}
        detail: {type: string}
    CommandList:
      type: object
      required: [items, more, problems]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/ShownCommand"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
    Consumer:
      type: object
      required: [kind, name, connected, position, lag]
      properties:
        kind: {type: string}
        tenant: {type: string}
        name: {type: string}
        clientName: {type: string}
        filter: {type: string}
        connected: {type: boolean}
        position: {type: integer}
        lag: {type: integer}
        passed: {type: boolean}
    Copy:
      type: object
      required: [state, topic, arrivedAt, broker, offset]
      properties:
        state: {type: string}
        reason: {type: string}
        detail: {type: string}
        tenant: {type: string}
        id: {type: string}
        topic: {type: string}
        client: {type: string}
        clientId: {type: string}
        arrivedAt: {type: string, format: date-time}
        broker: {type: string}
        channel: {type: string}
        route: {type: string}
        log: {type: string}
        offset: {type: integer}
    Credential:
      type: object
      required: [userName, changedAt]
      properties:
        userName: {type: string}
        tenant: {type: string}
        name: {type: string}
        role: {type: string}
        type: {type: string}
        kind: {type: string}
        expires: {type: string, format: date-time}
        changedAt: {type: string, format: date-time}
        provisional: {type: boolean}
    CredentialChange:
      type: object
      required: [userName, problems]
      properties:
        userName: {type: string}
        password: {type: string, description: "A generated one, shown only this once."}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
    CredentialList:
      type: object
      required: [items, more, problems, roles]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Credential"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        roles: {type: [array, "null"], items: {type: string}}
    CredentialRequest:
      type: object
      required: [userName]
      properties:
        userName: {type: string}
        tenant: {type: string}
        name: {type: string}
        role: {type: string}
        kind: {type: string}
        type: {type: string}
        expires: {type: string}
        password: {type: string}
        generate: {type: boolean, description: Make up a new password.}
        changedAt: {type: string, format: date-time, description: As the list gave it. The change is refused if it has another by now.}
    Device:
      type: object
      required: [tenant, name, role, online, silent, broker, firstSeen, lastSeen, lastMessage]
      properties:
        tenant: {type: string}
        name: {type: string}
        role: {type: string}
        online: {type: boolean}
        silent: {type: boolean}
        broker: {type: string}
        since: {type: string, format: date-time}
        firstSeen: {type: string, format: date-time}
        lastSeen: {type: string, format: date-time}
        lastMessage: {type: [string, "null"], format: date-time}
        leftAt: {type: string, format: date-time}
        leftBecause: {type: string}
        clientId: {type: string}
        address: {type: string}
        certificateExpires: {type: string, format: date-time}
    DeviceCounts:
      type: object
      required: [known, online, silent]
      properties:
        known: {type: integer}
        online: {type: integer}
        silent: {type: integer}
    DeviceList:
      type: object
      required: [items, more, problems, matched]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Device"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        matched: {type: integer, description: Of all pages.}
    DeviceMessageList:
      type: object
      required: [items, more, problems]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/ShownMessage"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        advice: {type: array, items: {type: string}}
        since: {type: string, format: date-time, description: How far back the search got. Absent if it reached the oldest message.}
        until: {type: string, format: date-time, description: Present if the search left out what came after the device's last known message.}
    Discard:
      type: object
      required: [from, to, at, by]
      properties:
        from: {type: integer}
        to: {type: integer}
        at: {type: string, format: date-time}
        by: {type: string}
    DisconnectRequest:
      type: object
      required: [clientId]
      properties:
        tenant: {type: string, description: Empty for an anonymous client.}
        clientId: {type: string}
        name: {type: string, description: Tells apart clients that share an ID.}
    DisconnectedList:
      type: object
      required: [items, more, problems]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Session"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
    DiskStatus:
      type: object
      required: [usedBytes, budgetBytes, freeBytes]
      properties:
        usedBytes: {type: integer}
        budgetBytes: {type: integer}
        freeBytes: {type: integer}
        refusing: {type: string}
    Dismissed:
      type: object
      required: [dismissed]
      properties:
        dismissed: {type: integer}
    Drop:
      type: object
      required: [reason, direction, tenant, name, clientId, topic, drops, first, last, qos, detail, userName, certificateName, clientType, brokers]
      properties:
        reason: {type: string}
        direction: {type: string}
        tenant: {type: string}
        name: {type: string}
        clientId: {type: string}
        topic: {type: string}
        folded: {type: boolean}
        drops: {type: integer}
        first: {type: string, format: date-time}
        last: {type: string, format: date-time}
        acknowledged: {type: integer}
        qos: {type: integer}
        detail: {type: string}
        userName: {type: string}
        certificateName: {type: string}
        clientType: {type: string}
        brokers: {type: [array, "null"], items: {type: string}}
        uncertain: {type: integer, description: Drops that may lie outside the span.}
    DropList:
      type: object
      required: [items, more, problems, matched, drops, uncertain]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Drop"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        matched: {type: integer, description: Of all pages.}
        drops: {type: integer}
        uncertain: {type: integer, description: Drops that may lie outside the span.}
    DropReason:
      type: object
      required: [reason, cause, check]
      properties:
        reason: {type: string}
        cause: {type: string}
        check: {type: string}
    DropShare:
      type: object
      required: [reason, cause, check, direction, drops, ratio]
      properties:
        reason: {type: string}
        cause: {type: string}
        check: {type: string}
        direction: {type: string}
        drops: {type: integer}
        ratio: {type: number}
    DropSummary:
      type: object
      required: [total, reception, delivery, uncertain, shares, problems]
      properties:
        total: {type: integer}
        reception: {type: integer}
        delivery: {type: integer}
        uncertain: {type: integer, description: Drops that may lie outside the span.}
        shares: {type: [array, "null"], items: {$ref: "#/components/schemas/DropShare"}}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
    FailedCount:
      type: object
      required: [matched]
      properties:
        matched: {type: integer}
        since: {type: string, format: date-time}
        until: {type: string, format: date-time, description: "Give it to an action, which then leaves later failures alone."}
    Failure:
      type: object
      required: [_id, reason, detail, attempts, route, topic, payload, receivedAt, failedAt, properties]
      properties:
        _id: {type: string}
        reason: {type: string}
        detail: {type: string}
        attempts: {type: integer}
        tenant: {type: string}
        id: {type: string}
        route: {type: string}
        topic: {type: string}
        payload: {type: string, contentEncoding: base64}
        receivedAt: {type: string, format: date-time}
        failedAt: {type: string, format: date-time}
        client: {type: string}
        properties: {$ref: "#/components/schemas/Properties"}
        originalSize: {type: integer}
        contentType: {type: string}
        responseTopic: {type: string}
        correlationData: {type: string, contentEncoding: base64}
        payloadFormat: {type: integer}
        source: {$ref: "#/components/schemas/Source"}
    FailureList:
      type: object
      required: [items, more, problems]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/ShownFailure"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        advice: {type: array, items: {type: string}, description: Why nothing may have matched.}
    Finding:
      type: object
      required: [habit, count]
      properties:
        habit: {type: string}
        count: {type: integer}
    FollowEvent:
      type: object
      required: [items, skipped]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/ShownMessage"}}
        skipped: {type: integer, description: Older messages that the limit left out.}
        error: {type: string, description: Why the stream ends here.}
    GroupInstance:
      type: object
      required: [name, startedAt, partitions]
      properties:
        name: {type: string}
        startedAt: {type: string, format: date-time}
        partitions: {type: integer}
        problem: {type: string}
    GroupRequest:
      type: object
      required: [group]
      properties:
        group: {type: string}
        state: {type: string}
        key: {type: string, description: "One message. Left out, all."}
        atMost: {type: integer, description: Refuse if the group reports more messages set aside.}
    HabitAdvice:
      type: object
      required: [habit, advice]
      properties:
        habit: {type: string}
        advice: {type: string}
    Line:
      type: object
      required: [field, buckets]
      properties:
        field: {type: string}
        topic: {type: string}
        buckets: {type: array, items: {$ref: "#/components/schemas/Bucket"}}
    Link:
      type: object
      required: [url]
      properties:
        url: {type: string}
    LinkPeer:
      type: object
      required: [broker, up, since, clockAheadSeconds, filters, forwarded, received, missed]
      properties:
        broker: {type: string}
        up: {type: boolean}
        since: {type: string, format: date-time}
        problem: {type: string}
        clockAheadSeconds: {type: number}
        filters: {type: integer}
        wantsAll: {type: boolean}
        catchingUp: {type: boolean}
        forwarded: {type: integer}
        received: {type: integer}
        missed: {type: integer}
    Login:
      type: object
      properties:
        userName: {type: string}
        role: {type: string}
        tenant: {type: string, description: The only tenant that this user sees.}
        expires: {type: string, format: date-time}
        token: {type: string}
        key: {type: string, description: A browser sends it as Holdfast-Key.}
        dropReasons: {type: array, items: {$ref: "#/components/schemas/DropReason"}}
        failureReasons: {type: array, items: {type: string}}
    LoginRequest:
      type: object
      properties:
        userName: {type: string}
        password: {type: string}
        link: {type: string}
    Member:
      type: object
      required: [name, state, lagSeconds]
      properties:
        name: {type: string}
        state: {type: string}
        lagSeconds: {type: number}
    MemoryStatus:
      type: object
      required: [budgetBytes, allowedBytes, heldBytes]
      properties:
        budgetBytes: {type: integer}
        allowedBytes: {type: integer}
        heldBytes: {type: integer}
    Message:
      type: object
      required: [_id, topic, payload, receivedAt, storedAt]
      properties:
        _id: {type: string}
        tenant: {type: string}
        id: {type: string}
        topic: {type: string}
        payload: {type: string, contentEncoding: base64}
        createdAt: {type: string, format: date-time}
        createdNanos: {type: string, description: "Nanoseconds since 1970, in decimal."}
        receivedAt: {type: string, format: date-time}
        storedAt: {type: string, format: date-time}
        version: {type: string}
        encoding: {type: string}
        client: {type: string, description: "The publisher's name, which the filter device goes by."}
        properties: {$ref: "#/components/schemas/Properties"}
        contentType: {type: string}
        responseTopic: {type: string}
        correlationData: {type: string, contentEncoding: base64}
        payloadFormat: {type: integer}
        source: {$ref: "#/components/schemas/Source"}
        body: {type: object, description: The decoded payload. Only an export has it.}
        bodyOmitted: {type: string}
    MessageList:
      type: object
      required: [items, more, problems]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/ShownMessage"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        advice: {type: array, items: {type: string}, description: "Why nothing may have matched, or what would make the search quick."}
    Move:
      type: object
      required: [broker, from, to, discarded]
      properties:
        broker: {type: string}
        from: {type: integer}
        to: {type: integer}
        discarded: {type: integer}
    MoveList:
      type: object
      required: [items, more, problems]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Move"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
    Nonconformer:
      type: object
      required: [tenant, name, clientId, last, habits]
      properties:
        tenant: {type: string}
        name: {type: string}
        clientId: {type: string}
        last: {type: string, format: date-time}
        habits: {type: [array, "null"], items: {$ref: "#/components/schemas/Finding"}}
    Offered:
      type: object
      required: [fields, topics, more]
      properties:
        fields: {type: array, items: {type: string}}
        topics: {type: array, items: {type: string}}
        more: {type: boolean, description: There are others.}
    Problem:
      type: object
      required: [error]
      properties:
        error: {type: string}
    ProcessorGroup:
      type: object
      required: [group, status, instances, lagSeconds, setAside, holdsRetention, problems, running, latest]
      properties:
        group: {type: string}
        state: {type: string}
        status: {type: string}
        instances: {type: integer}
        lagSeconds: {type: number}
        setAside: {type: integer}
        holdsRetention: {type: boolean}
        tenants: {type: array, items: {type: string}}
        topic: {type: string}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        since: {type: string, format: date-time}
        readThrough: {type: string, format: date-time}
        reportedAt: {type: string, format: date-time}
        running: {type: array, items: {$ref: "#/components/schemas/GroupInstance"}}
        latest: {type: array, items: {$ref: "#/components/schemas/SetAsideNote"}}
    ProcessorGroupList:
      type: object
      required: [items, more, problems]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/ProcessorGroup"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
    ProcessorRequest:
      type: object
      required: [kind, at]
      properties:
        kind: {type: string}
        at: {type: string, format: date-time}
        key: {type: string}
        since: {type: string, format: date-time}
        keepStart: {type: boolean}
        forget: {type: boolean}
    ProcessorSummary:
      type: object
      required: [group, status, instances, lagSeconds, setAside, holdsRetention]
      properties:
        group: {type: string}
        state: {type: string}
        status: {type: string}
        instances: {type: integer}
        lagSeconds: {type: number}
        setAside: {type: integer}
        holdsRetention: {type: boolean}
    Properties:
      description: MQTT user properties, as pairs of a name and a value.
      type: array
      items: {type: array, items: {type: string}, minItems: 2, maxItems: 2}
    Rate:
      type: object
      required: [at]
      properties:
        at: {type: string, format: date-time}
        received: {type: number}
        dropped: {type: number}
        read: {type: number}
        receivedInPart: {type: number, description: "In place of received, while only some brokers answer."}
        queued: {type: number}
        processed: {type: number}
        stored: {type: number}
    Rates:
      type: object
      required: [since, until, intervalSeconds, points]
      properties:
        since: {type: string, format: date-time}
        until: {type: string, format: date-time}
        intervalSeconds: {type: number}
        points: {type: array, items: {$ref: "#/components/schemas/Rate"}}
    Receipt:
      type: object
      required: [group, request, outcome, message]
      properties:
        group: {type: string}
        state: {type: string}
        request: {$ref: "#/components/schemas/ProcessorRequest"}
        outcome: {type: string}
        message: {type: string}
    RemovalRequest:
      type: object
      required: [userName]
      properties:
        userName: {type: string}
    Retried:
      type: object
      required: [stored, duplicates, failed]
      properties:
        stored: {type: integer}
        duplicates: {type: integer}
        failed: {type: integer}
    Revocation:
      type: object
      required: [tenant, name, at]
      properties:
        tenant: {type: string}
        name: {type: string}
        serial: {type: string}
        at: {type: string, format: date-time}
    RevocationList:
      type: object
      required: [items, more, problems]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Revocation"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
    Route:
      type: object
      required: [broker, name, channel, filter, position, backlog, lagSeconds, members]
      properties:
        broker: {type: string}
        name: {type: string}
        channel: {type: string}
        filter: {type: string}
        position: {type: integer}
        backlog: {type: integer}
        lagSeconds: {type: number}
        members: {type: [array, "null"], items: {type: string}}
        slow: {type: array, items: {type: string}}
        discards: {type: array, items: {$ref: "#/components/schemas/Discard"}}
        canary: {$ref: "#/components/schemas/Canary"}
    SearchedLog:
      type: object
      required: [broker, channel, from, until]
      properties:
        broker: {type: string}
        channel: {type: string}
        from: {type: integer}
        until: {type: integer}
        oldest: {type: string, format: date-time}
        newest: {type: string, format: date-time}
    SeekRequest:
      type: object
      required: [channel, to]
      properties:
        channel: {type: string}
        route: {type: string}
        client: {type: string}
        group: {type: string}
        tenant: {type: string}
        clientName: {type: string, description: Tells apart clients that share an ID.}
        filter: {type: string}
        to: {type: string, description: "floor, end, an offset, or a time. An offset needs broker."}
        discard: {type: boolean, description: Allow skipping unread records.}
        dryRun: {type: boolean}
        broker: {type: string}
    SendRequest:
      type: object
      required: [tenant, device]
      properties:
        tenant: {type: string}
        device: {type: string}
        topic: {type: string}
        text: {type: string, description: Give either this or payload.}
        payload: {type: string, contentEncoding: base64}
        id: {type: string, description: "A UUID or an integer. With it, a request is safe to repeat."}
        qos: {type: integer}
        ttl: {type: string, description: "How long it may wait, such as 10m."}
        key: {type: string, description: Replaces the device's pending commands with this key.}
        once: {type: boolean, description: "After a fault it is lost, rather than sent twice."}
        contentType: {type: string}
        responseTopic: {type: string}
        correlationData: {type: string, contentEncoding: base64}
        properties: {$ref: "#/components/schemas/Properties"}
    Series:
      type: object
      required: [since, until, readSince, bucketMillis, lines, messages, skipped, offered, by, problems]
      properties:
        since: {type: string, format: date-time}
        until: {type: string, format: date-time}
        readSince: {type: string, format: date-time, description: Later than since if the time ran out.}
        bucketMillis: {type: integer}
        lines: {type: array, items: {$ref: "#/components/schemas/Line"}}
        messages: {type: integer}
        skipped: {type: integer}
        offered: {$ref: "#/components/schemas/Offered"}
        by: {type: string}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        advice: {type: array, items: {type: string}}
    Session:
      type: object
      required: [broker, tenant, name, role, clientId, type, persistent, connected, since, expirySeconds, queued, inFlight, subscriptions]
      properties:
        broker: {type: string}
        tenant: {type: string}
        name: {type: string}
        role: {type: string}
        clientId: {type: string}
        type: {type: string}
        persistent: {type: boolean}
        connected: {type: boolean}
        since: {type: string, format: date-time}
        expirySeconds: {type: integer}
        address: {type: string}
        protocol: {type: string}
        queued: {type: integer}
        inFlight: {type: integer}
        subscriptions: {type: [array, "null"], items: {$ref: "#/components/schemas/Subscription"}}
        warning: {type: string}
    SessionList:
      type: object
      required: [items, more, problems, matched, warned]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Session"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        matched: {type: integer, description: Of all pages.}
        warned: {type: integer}
    SetAsideNote:
      type: object
      required: [key, topic, error, attempts, at]
      properties:
        key: {type: string}
        tenant: {type: string}
        id: {type: string}
        topic: {type: string}
        client: {type: string}
        error: {type: string}
        attempts: {type: integer}
        at: {type: string, format: date-time}
    ShownCommand:
      type: object
      required: [document, payloadBytes]
      properties:
        document: {$ref: "#/components/schemas/Command"}
        readable: {type: string, description: "The payload as JSON, in a string so that no parser rounds its numbers."}
        unreadable: {type: string, description: Why there is no readable form.}
        payloadBytes: {type: integer}
        cut: {type: boolean, description: The payload and its readable form end after 32 KiB.}
    ShownFailure:
      type: object
      required: [document, payloadBytes]
      properties:
        document: {$ref: "#/components/schemas/Failure"}
        proposedRule: {type: string, description: "A read rule, in YAML, under which it would be stored."}
        readable: {type: string, description: "The payload as JSON, in a string so that no parser rounds its numbers."}
        unreadable: {type: string, description: Why there is no readable form.}
        payloadBytes: {type: integer}
        cut: {type: boolean, description: The payload and its readable form end after 32 KiB.}
    ShownMessage:
      type: object
      required: [document, payloadBytes]
      properties:
        document: {$ref: "#/components/schemas/Message"}
        readable: {type: string, description: "The payload as JSON, in a string so that no parser rounds its numbers."}
        unreadable: {type: string, description: Why there is no readable form.}
        payloadBytes: {type: integer}
        cut: {type: boolean, description: The payload and its readable form end after 32 KiB.}
    Sizes:
      type: object
      required: [messages, median, p99, largest, limit, tooLarge, recommendation]
      properties:
        messages: {type: integer}
        median: {type: integer}
        p99: {type: integer}
        largest: {type: integer}
        limit: {type: integer}
        tooLarge: {type: integer}
        recommendation: {type: string}
    Source:
      type: object
      required: [broker]
      properties:
        broker: {type: string}
        log: {type: string}
        offset: {type: integer}
    Status:
      type: object
      required: [at, state, version, causes, warnings, brokers, tenants, routes, store, workers, consoles, processors]
      properties:
        at: {type: string, format: date-time}
        state: {type: string}
        version: {type: string}
        causes: {type: array, items: {type: string}}
        warnings: {type: array, items: {type: string}}
        brokers: {type: array, items: {$ref: "#/components/schemas/Broker"}}
        tenants: {type: array, items: {$ref: "#/components/schemas/TenantShare"}}
        routes: {type: array, items: {$ref: "#/components/schemas/Route"}}
        store: {$ref: "#/components/schemas/Store"}
        workers: {type: array, items: {$ref: "#/components/schemas/Worker"}}
        consoles: {type: array, items: {$ref: "#/components/schemas/Worker"}}
        processors: {type: array, items: {$ref: "#/components/schemas/ProcessorSummary"}}
        devices: {$ref: "#/components/schemas/DeviceCounts"}
        commands: {$ref: "#/components/schemas/CommandCounts"}
    Store:
      type: object
      required: [kind, state, messages, failed, duplicates, inbox, lagSeconds, pruned, prunedFailed, messagesEstimated, failedEstimated]
      properties:
        kind: {type: string}
        state: {type: string}
        messages: {type: integer}
        failed: {type: integer}
        duplicates: {type: integer}
        inbox: {type: integer}
        lagSeconds: {type: number}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
        pruned: {type: integer}
        prunedFailed: {type: integer}
        messagesEstimated: {type: boolean, description: "The count may be off, as after a crash of MongoDB."}
        failedEstimated: {type: boolean}
    Subscription:
      type: object
      required: [filter, qos]
      properties:
        filter: {type: string}
        qos: {type: integer}
    Survey:
      type: object
      required: [fields, topics, more, messages, whole, uncreated, by]
      properties:
        fields: {type: array, items: {type: string}}
        topics: {type: array, items: {type: string}}
        more: {type: boolean, description: There are other fields or topics.}
        messages: {type: integer}
        whole: {type: boolean, description: The device has no other messages than those that were read.}
        uncreated: {type: integer, description: Messages with a number and no time of creation.}
        by: {type: string}
        since: {type: string, format: date-time}
        until: {type: string, format: date-time}
    TenantShare:
      type: object
      required: [broker, tenant, time, memoryBytes, memory]
      properties:
        broker: {type: string}
        tenant: {type: string}
        time: {type: number}
        memoryBytes: {type: integer}
        holder: {type: string}
        holderBytes: {type: integer}
        refusing: {type: string}
        memory: {type: number}
    TopDrop:
      type: object
      required: [value, distinct, drops, last]
      properties:
        value: {type: string}
        tenant: {type: string}
        distinct: {type: integer}
        drops: {type: integer}
        last: {type: string, format: date-time}
    TopDropList:
      type: object
      required: [items, more, problems, matched]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/TopDrop"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        matched: {type: integer, description: Of all pages.}
    TracedCommand:
      type: object
      required: [state, copies]
      properties:
        state: {type: string}
        command: {$ref: "#/components/schemas/Command"}
        copies: {type: array, items: {$ref: "#/components/schemas/Copy"}}
    TracedMessage:
      type: object
      required: [state, copies]
      properties:
        state: {type: string}
        createdAt: {type: string, format: date-time}
        storedAt: {type: string, format: date-time}
        copies: {type: array, items: {$ref: "#/components/schemas/Copy"}}
    Traffic:
      type: object
      required: [items, more, problems, incomplete, advice, sizes]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Nonconformer"}}
        more: {type: boolean, description: Another page follows.}
        next: {type: string, description: The cursor of the following page. The last has none.}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        incomplete: {type: boolean}
        advice: {type: [array, "null"], items: {$ref: "#/components/schemas/HabitAdvice"}}
        sizes: {$ref: "#/components/schemas/Sizes"}
    Trail:
      type: object
      required: [tenant, id, messages, searched, problems, notes]
      properties:
        tenant: {type: string}
        id: {type: string}
        since: {type: string, format: date-time}
        until: {type: string, format: date-time}
        messages: {type: array, items: {$ref: "#/components/schemas/TracedMessage"}}
        commands: {type: array, items: {$ref: "#/components/schemas/TracedCommand"}}
        searched: {type: array, items: {$ref: "#/components/schemas/SearchedLog"}}
        problems: {type: array, items: {type: string}, description: "What is missing from this answer, and why."}
        notes: {type: array, items: {type: string}}
    Worker:
      type: object
      required: [role, name, state, host, lastSeen]
      properties:
        role: {type: string}
        name: {type: string}
        state: {type: string}
        host: {type: string}
        lastSeen: {type: string, format: date-time}
        version: {type: string}
