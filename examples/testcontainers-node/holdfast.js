// A Testcontainers module for Holdfast, to copy into your own tests. docs/testing.md is the manual.

import { randomBytes } from "node:crypto";
import { buffer, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import tar from "tar-stream";
import { AbstractStartedContainer, GenericContainer, Wait, getContainerRuntimeClient } from "testcontainers";

const BROKER_PORTS = [8883, 8884];
const METRICS_PORT = 9100;
const MONGO_PORT = 27017;

// A published port leads to the container's own address, and not to its loopback.
const REACHABLE = `
brokers:
  a: {listeners: {mqtts: {address: 0.0.0.0:8883}}}
  b: {listeners: {mqtts: {address: 0.0.0.0:8884}}}
`;

// buildImage builds from a checkout of Holdfast, and returns the image's name. Docker's cache makes a second build quick.
export async function buildImage(checkout) {
  const image = "holdfast-test:node";
  const { GO_IMAGE } = process.env;
  await GenericContainer.fromDockerfile(checkout, "deploy/Dockerfile")
    .withBuildArgs(GO_IMAGE ? { GO_IMAGE } : {})
    .build(image, { deleteOnExit: false });
  return image;
}

export class HoldfastContainer extends GenericContainer {
  #overlays = [REACHABLE];
  #storeArguments = [];
  #storeUrl;

  constructor(image) {
    super(image);
    this.withExposedPorts(...BROKER_PORTS, METRICS_PORT);
    this.withWaitStrategy(Wait.forHttp("/readyz", METRICS_PORT, { abortOnContainerExit: true }));
  }

  // withConfig lays YAML over the configuration. A listener that it adds needs 0.0.0.0 and withExposedPorts.
  withConfig(yaml) {
    this.#overlays.push(yaml);
    return this;
  }

  // withMongoDB takes the started container of a replica set without users, and stores in a new database there.
  withMongoDB(mongo) {
    const [network] = mongo.getNetworkNames();
    const path = `/holdfast_${randomBytes(6).toString("hex")}?directConnection=true`;
    this.#storeArguments = ["--store", `mongodb://${mongo.getIpAddress(network)}:${MONGO_PORT}${path}`];
    this.#storeUrl = `mongodb://${mongo.getHost()}:${mongo.getMappedPort(MONGO_PORT)}${path}`;
    return this.withNetworkMode(network);
  }

  async start() {
    // The brokers' certificates must have the name that this machine dials.
    const { host } = (await getContainerRuntimeClient()).info.containerRuntime;
    const files = this.#overlays.map((content, i) => ({ content, target: `/etc/holdfast/overlay-${i}.yaml` }));
    this.withCopyContentToContainer(files);
    this.withEnvironment({ HOLDFAST_CONFIG: files.map((file) => file.target).join(":") });
    this.withCommand(["up", "--no-console", "--metrics", `0.0.0.0:${METRICS_PORT}`, "--hosts", host, ...this.#storeArguments]);
    return new StartedHoldfastContainer(await super.start(), this.#storeUrl);
  }
}

export class StartedHoldfastContainer extends AbstractStartedContainer {
  // storeUrl is how this machine reaches the database. It is undefined on SQLite.
  constructor(started, storeUrl) {
    super(started);
    this.storeUrl = storeUrl;
  }

  get urls() {
    return BROKER_PORTS.map((port) => `mqtts://${this.getHost()}:${this.getMappedPort(port)}`);
  }

  // command runs holdfast in the container, and returns its standard output.
  async command(...args) {
    const { exitCode, stdout, stderr } = await this.exec(["holdfast", ...args]);
    if (exitCode !== 0) throw new Error(`holdfast ${args.join(" ")}: ${stderr.trim()}`);
    return stdout;
  }

  // certificate returns the options with which MQTT.js or node:tls signs in. The tenant is an integer or a lower-case UUID.
  async certificate(tenant, name, role = "device") {
    await this.command("certs", "issue", "--skip-existing", `--tenant=${tenant}`, `--role=${role}`, "--", name);
    return {
      ca: await this.#read("/holdfast/pki/ca.pem"),
      cert: await this.#read(`/holdfast/pki/${tenant}/${name}.pem`),
      key: await this.#read(`/holdfast/pki/${tenant}/${name}.key`),
    };
  }

  // waitMessages returns all stored messages, as "holdfast messages --json" has them, once there are at least count.
  async waitMessages(count, timeout = 30_000) {
    for (const deadline = Date.now() + timeout; ; await sleep(50)) {
      const lines = (await this.command("messages", "--json", "--limit=0")).split("\n").filter(Boolean);
      if (lines.length >= count) return lines.map((line) => JSON.parse(line));
      if (Date.now() > deadline) {
        const causes = (await this.command("failed")) + (await this.command("drops"));
        throw new Error(`waited for ${count} messages, but ${lines.length} are stored\n${causes}`);
      }
    }
  }

  // The image has no shell and no cat, so a file comes as an archive.
  async #read(path) {
    const archive = tar.extract();
    archive.end(await buffer(await this.copyArchiveFromContainer(path)));
    for await (const file of archive) return await text(file);
  }
}
