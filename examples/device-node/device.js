// A thermometer that sends each reading to Holdfast until a broker acknowledges it.
// docs/devices.md is the manual.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import mqtt from "mqtt";

const MAX_PENDING = 1000; // readings that wait in memory
const WINDOW = 20; // of which this many are on their way at once
const TIMEOUT = 5000; // milliseconds that a broker may leave us waiting
const PAUSE = 500; // the longest wait before the next broker

function fail(text) {
  console.error(text);
  process.exit(1);
}

const [pki, device, milliseconds, ...brokers] = process.argv.slice(2);
const isAddress = (text) => /^.+:[1-9]\d*$/.test(text) && URL.canParse(`mqtts://${text}`);
if (brokers.length === 0 || !brokers.every(isAddress) || !/^\d+$/.test(milliseconds)) {
  fail("usage: node device.js PKI TENANT/NAME MILLISECONDS HOST:PORT...");
}

function readCertificates() {
  try {
    return { ca: readFileSync(`${pki}/ca.pem`), cert: readFileSync(`${pki}/${device}.pem`), key: readFileSync(`${pki}/${device}.key`) };
  } catch (error) {
    fail(`cannot read ca.pem, ${device}.pem and ${device}.key in ${pki}: ${error.message}`);
  }
}

const options = {
  ...readCertificates(),
  clientId: device.split("/").at(-1),
  protocolVersion: 5,
  reconnectPeriod: 0, // Each connection has a new client, so that MQTT.js resends nothing by itself.
};

const pending = new Map(); // payloads by ID, oldest first
let stopped = false;
const finished = () => stopped && pending.size === 0;

function takeReading() {
  if (stopped || pending.size >= MAX_PENDING) return;
  // The payload is made once. Only the same ID and bytes make a resend a duplicate.
  const reading = { i: randomUUID(), c: Date.now(), celsius: Math.round(2000 + 100 * Math.random()) / 100 };
  pending.set(reading.i, JSON.stringify(reading));
  console.log("taken", reading.i);
}

// runLink returns when all is sent, and throws when the broker fails.
async function runLink(broker) {
  const client = mqtt.connect(`mqtts://${broker}`, options);
  const inFlight = new Set();
  let heard = performance.now();
  let failure;
  client.on("error", (error) => (failure ??= error));
  client.on("close", () => (failure ??= new Error("it closed the connection")));
  // The callback of publish takes the code 0x10, that nobody wanted the message, for a success.
  client.on("packetreceive", ({ cmd, reasonCode }) => {
    if (cmd === "puback" && reasonCode) failure ??= new Error(`it refused a reading: 0x${reasonCode.toString(16)}`);
  });

  function send(id, payload) {
    inFlight.add(id);
    client.publish(`${device}/telemetry/temperature`, payload, { qos: 1 }, (error) => {
      failure ??= error;
      if (failure) return;
      heard = performance.now();
      inFlight.delete(id);
      pending.delete(id);
      console.log("acknowledged", id);
    });
  }

  while (!failure && !finished()) {
    if (client.connected) {
      if (inFlight.size === 0) heard = performance.now();
      for (const [id, payload] of pending) {
        if (inFlight.size >= WINDOW) break;
        if (!inFlight.has(id)) send(id, payload);
      }
    }
    await sleep(10);
    if (performance.now() - heard > TIMEOUT) failure ??= new Error(`no answer in ${TIMEOUT / 1000} s`);
  }
  if (failure) {
    client.end(true);
    throw failure;
  }
  await client.endAsync();
}

// A second signal ends the program at once.
process.once("SIGINT", () => (stopped = true));
process.once("SIGTERM", () => (stopped = true));
takeReading();
setInterval(takeReading, Number(milliseconds)).unref();

for (let turn = 0; !finished(); turn++) {
  const broker = brokers[turn % brokers.length];
  try {
    await runLink(broker);
  } catch (error) {
    console.error(`leaving ${broker}: ${error.message || error.code}`);
    await sleep(Math.random() * PAUSE); // at random, so that a fleet does not come back all at once
  }
}
