import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { MongoClient } from "mongodb";
import mqtt from "mqtt";
import { GenericContainer, Wait } from "testcontainers";
import { HoldfastContainer, buildImage } from "./holdfast.js";

const checkout = process.env.HOLDFAST_CHECKOUT ?? fileURLToPath(new URL("../..", import.meta.url));
const image = await buildImage(checkout);

async function start(t, container) {
  const started = await container.start();
  t.after(() => started.stop());
  return started;
}

async function publish(holdfast, url, reading) {
  const certificate = await holdfast.certificate(1, "pump");
  const client = await mqtt.connectAsync(url, { ...certificate, clientId: "pump", protocolVersion: 5 }, false);
  await client.publishAsync("1/pump/telemetry/flow", JSON.stringify(reading), { qos: 1 });
  await client.endAsync();
}

const newReading = (litres) => ({ i: randomUUID(), c: Date.now(), litres });

test("readings arrive through both brokers", async (t) => {
  const holdfast = await start(t, new HoldfastContainer(image).withConfig("routes: {telemetry: {decode: true}}"));

  await publish(holdfast, holdfast.urls[0], newReading(12));
  await publish(holdfast, holdfast.urls[1], newReading(30));

  const stored = await holdfast.waitMessages(2);
  assert.deepEqual(stored.map((message) => `${message.source.broker} ${message.body.litres}`).sort(), ["a 12", "b 30"]);
});

test("a wait that times out names the cause", async (t) => {
  const holdfast = await start(t, new HoldfastContainer(image));

  await assert.rejects(holdfast.certificate("acme", "pump"), /acme/);
  await publish(holdfast, holdfast.urls[0], { litres: 12 });
  while (!(await holdfast.command("failed"))) await sleep(50);

  await assert.rejects(holdfast.waitMessages(1, 0), /0 are stored[^]*missing_id/);
});

// startReplicaSet does with any image of mongod what @testcontainers/mongodb does with the official one.
async function startReplicaSet(t) {
  const server = new GenericContainer(process.env.MONGO_IMAGE ?? "mongo:8.0.38")
    .withEntrypoint(["mongod"])
    .withCommand(["--replSet", "rs0", "--bind_ip_all", "--dbpath", "/tmp"])
    .withEnvironment({ GLIBC_TUNABLES: "glibc.pthread.rseq=1" }) // for Linux 6.19 and later
    .withExposedPorts(27017)
    .withWaitStrategy(Wait.forLogMessage("Waiting for connections"));
  const mongo = await start(t, server);
  const client = new MongoClient(`mongodb://${mongo.getHost()}:${mongo.getMappedPort(27017)}/?directConnection=true`);
  await client.db("admin").command({ replSetInitiate: {} });
  await client.close();
  return mongo;
}

test("this machine reads the same MongoDB", async (t) => {
  const holdfast = await start(t, new HoldfastContainer(image).withMongoDB(await startReplicaSet(t)));
  const reading = newReading(12);

  await publish(holdfast, holdfast.urls[0], reading);
  await holdfast.waitMessages(1);

  const client = new MongoClient(holdfast.storeUrl);
  const documents = await client.db().collection("messages").find().toArray();
  await client.close();
  assert.deepEqual(documents.map((document) => document.id), [reading.i]);
});
