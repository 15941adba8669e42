// Lets the Go tests use MQTT.js. Each line of input is a request for one connection, and each line
// of output is an answer, a message or a connection's end. Bytes travel as base64.
import { readFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import mqtt from 'mqtt'

const clients = new Map()

const report = (line) => process.stdout.write(JSON.stringify(line) + '\n')
const bytes = (base64) => Buffer.from(base64 ?? '', 'base64')
const withoutEmpty = (object) => Object.fromEntries(Object.entries(object).filter(([, value]) => value))

function toMessage(topic, { payload, qos, retain, properties = {} }) {
  return {
    Topic: topic,
    Payload: payload.toString('base64'),
    QoS: qos,
    Retain: retain,
    User: properties.userProperties,
    ContentType: properties.contentType,
    ResponseTopic: properties.responseTopic,
    Correlation: properties.correlationData?.toString('base64'),
    Expiry: properties.messageExpiryInterval,
    Alias: properties.topicAlias,
    SubscriptionID: properties.subscriptionIdentifier,
  }
}

function toAnswer(error, packet) {
  return {
    Code: packet?.granted?.[0] ?? packet?.reasonCode ?? packet?.returnCode,
    Reason: packet?.properties?.reasonString,
    Failure: error?.message,
  }
}

const requests = {
  connect({ Conn, URL, Version, Files, Login }, done) {
    const will = Login.Will
    const client = mqtt.connect(URL, {
      protocolVersion: Version,
      clientId: Login.ID,
      clean: !Login.Persistent,
      reconnectPeriod: 0,
      properties: withoutEmpty({
        sessionExpiryInterval: Login.Persistent && 3600,
        topicAliasMaximum: Login.Aliases,
        receiveMaximum: Login.Window,
      }),
      ...(will && { will: { topic: will.Topic, payload: bytes(will.Payload), qos: will.QoS, retain: will.Retain } }),
      ...(Files && { ca: readFileSync(Files.CA), cert: readFileSync(Files.Cert), key: readFileSync(Files.Key) }),
    })
    clients.set(Conn, client)
    if (Login.Stuck) {
      client.handleMessage = () => {}
    }
    client.on('connect', (connack) => done({ Present: connack.sessionPresent }))
    client.on('error', (error) => done({ Code: Number.isInteger(error.code) ? error.code : 0, Failure: error.message }))
    client.on('message', (topic, _, packet) => report({ Conn, Message: toMessage(topic, packet) }))
    client.on('disconnect', (packet) => report({ Conn, End: packet.reasonCode }))
    client.on('close', () => report({ Conn, End: 0 }))
  },

  publish({ Message: m }, done, client) {
    const properties = withoutEmpty({
      userProperties: m.User,
      contentType: m.ContentType,
      responseTopic: m.ResponseTopic,
      correlationData: m.Correlation && bytes(m.Correlation),
      messageExpiryInterval: m.Expiry,
      topicAlias: m.Alias,
    })
    // The library keeps an unanswered publish for a next connection, which these tests never make.
    const closed = () => done({ Failure: 'the connection ended' })
    client.setMaxListeners(0).once('close', closed)
    client.publish(m.Topic, bytes(m.Payload), { qos: m.QoS, retain: m.Retain, properties }, (error, packet) => {
      client.off('close', closed)
      done(toAnswer(error, packet))
    })
  },

  subscribe({ Subscription: s }, done, client) {
    const options = { qos: s.QoS, nl: s.NoLocal, ...(s.ID && { properties: { subscriptionIdentifier: s.ID } }) }
    client.subscribe(s.Filter, options, (error, _, packet) => done(toAnswer(error, packet ?? error?.packet)))
  },

  unsubscribe({ Subscription: s }, done, client) {
    client.unsubscribe(s.Filter, (error, packet) => done(toAnswer(error, packet)))
  },

  disconnect(_, done, client) {
    client.end(false, (error) => done(toAnswer(error)))
  },

  cut(_, done, client) {
    client.stream.destroy()
    done({})
  },
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line)
  requests[request.Do](request, (Answer) => report({ Serial: request.Serial, Answer }), clients.get(request.Conn))
}
process.exit()
