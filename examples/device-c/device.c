/* A thermometer that sends each reading to Holdfast until a broker acknowledges it.
 *
 *     cc -o device device.c -lmosquitto
 *
 * docs/devices.md is the manual. */

#define _DEFAULT_SOURCE

#include <mosquitto.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	MAX_PENDING = 1000, /* readings that wait in memory */
	WINDOW = 20,        /* of which this many are on their way at once */
	TIMEOUT = 5000,     /* milliseconds that a broker may leave us waiting */
	PAUSE = 500,        /* the longest wait before the next broker */
};

struct reading {
	char id[37];
	char payload[128];
	int packet_id; /* 0 unless it is on its way over the present connection */
};

/* The sensor takes readings, and keeps each until it is acknowledged. */
static struct {
	struct reading pending[MAX_PENDING]; /* oldest first */
	int count;
	long long interval, due;
	volatile sig_atomic_t stopped;
} sensor;

static struct {
	const char *name;
	char topic[512], ca[4096], cert[4096], key[4096];
} device;

struct broker {
	char host[256];
	int port;
};

/* A link is one connection. Each has a new client, so that libmosquitto resends nothing by itself. */
struct link {
	struct mosquitto *client;
	bool connected;
	int in_flight;
	long long heard;
	char failure[160]; /* empty while the link works */
};

static long long milliseconds(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static void fill_at_random(void *bytes, size_t size)
{
	if (getentropy(bytes, size) != 0) {
		perror("cannot get random bytes");
		exit(1);
	}
}

static void make_uuid(char *text)
{
	unsigned char bytes[16];
	fill_at_random(bytes, sizeof bytes);
	bytes[6] = (bytes[6] & 0x0f) | 0x40; /* version 4 */
	bytes[8] = (bytes[8] & 0x3f) | 0x80;
	for (int i = 0; i < 16; i++)
		text += sprintf(text, i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x", bytes[i]);
}

static void poll_sensor(void)
{
	long long now = milliseconds(CLOCK_MONOTONIC);
	if (sensor.stopped || now < sensor.due || sensor.count == MAX_PENDING)
		return;
	sensor.due = now + sensor.interval;
	/* The payload is made once. Only the same ID and bytes make a resend a duplicate. */
	struct reading reading = {0};
	make_uuid(reading.id);
	snprintf(reading.payload, sizeof reading.payload, "{\"i\":\"%s\",\"c\":%lld,\"celsius\":20.%02d}",
		 reading.id, milliseconds(CLOCK_REALTIME), rand() % 100);
	sensor.pending[sensor.count++] = reading;
	printf("taken %s\n", reading.id);
}

static void acknowledge(int packet_id)
{
	for (int i = 0; i < sensor.count; i++) {
		if (sensor.pending[i].packet_id == packet_id) {
			printf("acknowledged %s\n", sensor.pending[i].id);
			sensor.count--;
			memmove(&sensor.pending[i], &sensor.pending[i + 1], (sensor.count - i) * sizeof(struct reading));
			return;
		}
	}
}

static bool finished(void) { return sensor.stopped && sensor.count == 0; }

static void stop(int number)
{
	sensor.stopped = 1;
	signal(number, SIG_DFL); /* A second signal ends the program at once. */
}

static void fail(struct link *link, const char *what, const char *why)
{
	if (!link->failure[0])
		snprintf(link->failure, sizeof link->failure, "%s: %s", what, why);
}

static void check(struct link *link, const char *what, int status)
{
	if (status != MOSQ_ERR_SUCCESS)
		fail(link, what, mosquitto_strerror(status));
}

static void on_connect(struct mosquitto *client, void *context, int reason)
{
	(void)client;
	struct link *link = context;
	link->connected = reason == 0;
	if (reason != 0)
		fail(link, "it refused the connection", mosquitto_reason_string(reason));
}

/* Only the MQTT 5 callback has the reason code. The plain one reports a refusal as a success. */
static void on_publish(struct mosquitto *client, void *context, int packet_id, int reason, const mosquitto_property *properties)
{
	(void)client, (void)properties;
	struct link *link = context;
	link->heard = milliseconds(CLOCK_MONOTONIC);
	link->in_flight--;
	if (reason == 0)
		acknowledge(packet_id);
	else
		fail(link, "it refused a reading", mosquitto_reason_string(reason));
}

static void send_pending(struct link *link)
{
	if (link->in_flight == 0)
		link->heard = milliseconds(CLOCK_MONOTONIC);
	for (int i = 0; i < sensor.count && i < WINDOW && !link->failure[0]; i++) {
		struct reading *reading = &sensor.pending[i];
		if (reading->packet_id != 0)
			continue;
		link->in_flight++;
		check(link, "cannot publish",
		      mosquitto_publish(link->client, &reading->packet_id, device.topic, (int)strlen(reading->payload), reading->payload, 1, false));
	}
}

/* run_link returns when the sensor has finished, or the link has a failure. */
static void run_link(struct link *link, const struct broker *broker)
{
	for (int i = 0; i < sensor.count; i++)
		sensor.pending[i].packet_id = 0;
	mosquitto_int_option(link->client, MOSQ_OPT_PROTOCOL_VERSION, MQTT_PROTOCOL_V5);
	mosquitto_connect_callback_set(link->client, on_connect);
	mosquitto_publish_v5_callback_set(link->client, on_publish);
	check(link, "cannot use the certificates", mosquitto_tls_set(link->client, device.ca, NULL, device.cert, device.key, NULL));
	if (link->failure[0])
		return;
	/* mosquitto_connect would wait for minutes on a host that does not answer. */
	check(link, "cannot connect", mosquitto_connect_async(link->client, broker->host, broker->port, 60));
	while (!link->failure[0] && !finished()) {
		poll_sensor();
		if (link->connected)
			send_pending(link);
		check(link, "the connection failed", mosquitto_loop(link->client, 10, 1));
		if (milliseconds(CLOCK_MONOTONIC) - link->heard > TIMEOUT)
			fail(link, "no answer", "the time is up");
	}
	mosquitto_disconnect(link->client);
}

static bool parse_broker(const char *text, struct broker *broker)
{
	char extra;
	return sscanf(text, "%255[^:]:%6d%c", broker->host, &broker->port, &extra) == 2 && broker->port > 0 && broker->port < 65536;
}

static bool find_certificates(const char *pki, const char *identity)
{
	snprintf(device.ca, sizeof device.ca, "%s/ca.pem", pki);
	snprintf(device.cert, sizeof device.cert, "%s/%s.pem", pki, identity);
	snprintf(device.key, sizeof device.key, "%s/%s.key", pki, identity);
	return access(device.ca, R_OK) == 0 && access(device.cert, R_OK) == 0 && access(device.key, R_OK) == 0;
}

int main(int argc, char **argv)
{
	struct broker broker;
	char extra;
	bool usable = argc > 4 && strchr(argv[2], '/') && sscanf(argv[3], "%12lld%c", &sensor.interval, &extra) == 1;
	for (int i = 4; i < argc; i++)
		usable = usable && parse_broker(argv[i], &broker);
	if (!usable) {
		fputs("usage: device PKI TENANT/NAME MILLISECONDS HOST:PORT...\n", stderr);
		return 1;
	}
	if (!find_certificates(argv[1], argv[2])) {
		fprintf(stderr, "cannot read ca.pem, %s.pem and %s.key in %s\n", argv[2], argv[2], argv[1]);
		return 1;
	}
	device.name = strchr(argv[2], '/') + 1;
	snprintf(device.topic, sizeof device.topic, "%s/telemetry/temperature", argv[2]);
	unsigned seed;
	fill_at_random(&seed, sizeof seed);
	srand(seed);
	setvbuf(stdout, NULL, _IOLBF, 0);
	signal(SIGINT, stop);
	signal(SIGTERM, stop);
	mosquitto_lib_init();

	for (int next = 4; !finished(); next = next + 1 < argc ? next + 1 : 4) {
		poll_sensor();
		parse_broker(argv[next], &broker);
		struct link link = {.heard = milliseconds(CLOCK_MONOTONIC)};
		link.client = mosquitto_new(device.name, true, &link);
		if (!link.client) {
			perror("cannot make a client");
			return 1;
		}
		run_link(&link, &broker);
		mosquitto_destroy(link.client);
		if (link.failure[0]) {
			fprintf(stderr, "leaving %s: %s\n", argv[next], link.failure);
			usleep(rand() % PAUSE * 1000); /* at random, so that a fleet does not come back all at once */
		}
	}
	mosquitto_lib_cleanup();
	return 0;
}
