#!/usr/bin/python3
"""A thermometer that sends each reading to Holdfast until a broker acknowledges it.

usage: device.py PKI TENANT/NAME MILLISECONDS HOST:PORT...

It works with paho-mqtt 1.6 and 2. docs/devices.md is the manual.
"""

import itertools
import json
import random
import signal
import ssl
import sys
import time
import uuid

import paho.mqtt.client as mqtt

MAX_PENDING = 1000  # readings that wait in memory
WINDOW = 20  # of which this many are on their way at once
TIMEOUT = 5  # seconds that a broker may leave us waiting
PAUSE = 0.5  # the longest wait before the next broker


class Sensor:
    """Takes readings, and keeps each until it is acknowledged."""

    def __init__(self, interval):
        self.interval = interval
        self.due = time.monotonic()
        self.stopped = False
        self.pending = {}  # payloads by ID, oldest first

    def poll(self):
        if self.stopped or time.monotonic() < self.due or len(self.pending) >= MAX_PENDING:
            return
        self.due = time.monotonic() + self.interval
        # The payload is made once. Only the same ID and bytes make a resend a duplicate.
        reading = {"i": str(uuid.uuid4()), "c": time.time_ns() // 1_000_000, "celsius": round(20 + random.random(), 2)}
        self.pending[reading["i"]] = json.dumps(reading)
        print("taken", reading["i"], flush=True)

    def acknowledge(self, reading_id):
        del self.pending[reading_id]
        print("acknowledged", reading_id, flush=True)

    def stop(self, number, _frame):
        self.stopped = True
        signal.signal(number, signal.SIG_DFL)  # A second signal ends the program at once.

    def finished(self):
        return self.stopped and not self.pending


class Link:
    """One connection. Each has a new client, so that paho resends nothing by itself."""

    def __init__(self, sensor, device, tls):
        self.sensor = sensor
        self.topic = f"{device}/telemetry/temperature"
        self.in_flight = {}  # readings' IDs by packet ID
        self.refusal = None
        self.heard = time.monotonic()
        name = device.split("/")[-1]
        if hasattr(mqtt, "CallbackAPIVersion"):
            self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, name, protocol=mqtt.MQTTv5)
        else:
            # paho 1.6 hides the reason code, so an MQTT 5 refusal would look like a success.
            # To a client of MQTT 3.1.1, Holdfast refuses by disconnecting.
            self.client = mqtt.Client(name, protocol=mqtt.MQTTv311)
        self.client.tls_set_context(tls)
        self.client.on_connect = self.on_connect
        self.client.on_publish = self.on_publish

    def on_connect(self, _client, _userdata, _flags, reason, _properties=None):
        if reason != 0:
            self.refusal = f"it refused the connection: {reason}"

    def on_publish(self, _client, _userdata, packet_id, reason=0, _properties=None):
        self.heard = time.monotonic()
        reading_id = self.in_flight.pop(packet_id)
        if reason == 0:
            self.sensor.acknowledge(reading_id)
        else:
            self.refusal = f"it refused a reading: {reason}"

    def send(self):
        for reading_id, payload in itertools.islice(self.sensor.pending.items(), WINDOW):
            if reading_id not in self.in_flight.values():
                # Not QoS 2: paho takes a refusing PUBREC for a success. The ID removes the copies anyway.
                self.in_flight[self.client.publish(self.topic, payload, qos=1).mid] = reading_id

    def run(self, host, port):
        """Returns when the sensor has finished, and raises OSError when the broker fails."""
        # paho gives the TLS handshake as long as the keep-alive.
        self.client.connect(host, port, keepalive=TIMEOUT)
        try:
            while not self.sensor.finished():
                self.step()
            self.client.disconnect()
        finally:
            if self.client.socket():
                self.client.socket().close()

    def step(self):
        self.sensor.poll()
        if self.client.is_connected():
            if not self.in_flight:
                self.heard = time.monotonic()
            self.send()
        status = self.client.loop(timeout=0.01)
        if self.refusal or status != mqtt.MQTT_ERR_SUCCESS:
            raise ConnectionError(self.refusal or mqtt.error_string(status))
        if time.monotonic() - self.heard > TIMEOUT:
            raise TimeoutError(f"no answer in {TIMEOUT} s")


def parse_broker(text):
    host, port = text.rsplit(":", 1)
    if not host or not 0 < int(port) < 65536:
        raise ValueError(text)
    return host, int(port)


def main():
    try:
        pki, device, milliseconds, first, *others = sys.argv[1:]
        sensor = Sensor(int(milliseconds) / 1000)
        brokers = [parse_broker(text) for text in (first, *others)]
    except ValueError:
        sys.exit("usage: device.py PKI TENANT/NAME MILLISECONDS HOST:PORT...")
    try:
        tls = ssl.create_default_context(cafile=f"{pki}/ca.pem")
        tls.load_cert_chain(f"{pki}/{device}.pem", f"{pki}/{device}.key")
    except OSError as error:
        sys.exit(f"cannot read ca.pem, {device}.pem and {device}.key in {pki}: {error}")
    signal.signal(signal.SIGINT, sensor.stop)
    signal.signal(signal.SIGTERM, sensor.stop)

    for host, port in itertools.cycle(brokers):
        sensor.poll()
        if sensor.finished():
            return
        try:
            Link(sensor, device, tls).run(host, port)
        except OSError as error:
            print(f"leaving {host}:{port}: {error}", file=sys.stderr)
            time.sleep(random.uniform(0, PAUSE))  # at random, so that a fleet does not come back all at once


if __name__ == "__main__":
    main()
