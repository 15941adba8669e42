// A device that speaks just enough MQTT 3.1.1, over a TLS library that the including file supplies.
// It resumes its session, prints the payloads of the commands that it expects, and sends one reading.
//
// Arguments: ADDRESS PORT NAME COMMANDS, and then the library's own.
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { OWN_ARGUMENTS = 5 };

// Each of these ends the program if it fails.
static void tls_open(int socket, const char *address, char **arguments);
static void tls_write(const unsigned char *data, size_t size);
static void tls_read(unsigned char *data, size_t size);

static void fail(const char *what, int code) {
  printf("failed: %s: %d\n", what, code);
  exit(1);
}

static int dial(const char *address, const char *port) {
  struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons(atoi(port)), .sin_addr.s_addr = inet_addr(address)};
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(fd, (struct sockaddr *)&to, sizeof to) != 0) fail("connect", fd);
  return fd;
}

// A packet that the device sends is shorter than 128 bytes, so its length takes one byte.
struct packet {
  unsigned char bytes[128];
  size_t size;
};

static void add(struct packet *p, const void *data, size_t size) {
  if (p->size + size > sizeof p->bytes) fail("a packet is too long", (int)size);
  memcpy(p->bytes + p->size, data, size);
  p->size += size;
}

static void add_text(struct packet *p, const char *text) {
  unsigned char length[] = {0, strlen(text)};
  add(p, length, 2);
  add(p, text, strlen(text));
}

static void send_packet(struct packet *p) {
  p->bytes[1] = p->size - 2;
  tls_write(p->bytes, p->size);
}

static unsigned char body[8192];

// receive puts a packet of the kind into body, and returns its size.
static size_t receive(int kind) {
  unsigned char first, digit;
  size_t size = 0;
  tls_read(&first, 1);
  for (int shift = 0; shift < 28; shift += 7) {
    tls_read(&digit, 1);
    size |= (size_t)(digit & 127) << shift;
    if (digit < 128) break;
  }
  if (first >> 4 != kind || size > sizeof body) fail("an unexpected packet", first);
  tls_read(body, size);
  return size;
}

static void take_command(void) {
  size_t size = receive(3);
  size_t id = 2 + (body[0] << 8 | body[1]);
  printf("%.*s\n", (int)(size - id - 2), body + id + 2);
  struct packet puback = {{0x40, 0, body[id], body[id + 1]}, 4};
  send_packet(&puback);
}

int main(int count, char **arguments) {
  if (count < OWN_ARGUMENTS) fail("too few arguments", count);
  tls_open(dial(arguments[1], arguments[2]), arguments[1], arguments + OWN_ARGUMENTS);

  struct packet hello = {{0x10, 0, 0, 4, 'M', 'Q', 'T', 'T', 4, 0, 0, 60}, 12};
  add_text(&hello, arguments[3]);
  send_packet(&hello);
  receive(2);
  if (body[1] != 0) fail("CONNACK", body[1]);

  for (int left = atoi(arguments[4]); left > 0; left--) take_command();

  char topic[64];
  snprintf(topic, sizeof topic, "7/%s/telemetry", arguments[3]);
  struct packet reading = {{0x32}, 2};
  add_text(&reading, topic);
  add(&reading, "\0\1" "21.5", 6);
  send_packet(&reading);
  receive(4);
  puts("acknowledged");
  return 0;
}
