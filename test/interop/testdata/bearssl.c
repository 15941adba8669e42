// The device of device.h on BearSSL, with room for records of 512 bytes, and a clock at 1970.
//
// Its own arguments are files in DER: the CA's certificate, the device's certificate, and its key.
#include <bearssl.h>

#include "device.h"

// These are the least that BearSSL accepts: 512 bytes, and what encryption adds.
static unsigned char input[512 + 325], output[512 + 85];

static int fd;
static br_ssl_client_context client;
static br_x509_minimal_context verifier;
static br_sslio_context io;

struct bytes {
  unsigned char data[4096];
  size_t size;
};

static void load(struct bytes *into, const char *path) {
  FILE *file = fopen(path, "rb");
  if (file == NULL) fail(path, 0);
  into->size = fread(into->data, 1, sizeof into->data, file);
  fclose(file);
}

static void append(void *to, const void *data, size_t size) {
  struct bytes *b = to;
  memcpy(b->data + b->size, data, size);
  b->size += size;
}

static int from_socket(void *unused, unsigned char *data, size_t size) {
  ssize_t n = read(fd, data, size);
  return n > 0 ? (int)n : -1;
}

static int to_socket(void *unused, const unsigned char *data, size_t size) {
  ssize_t n = write(fd, data, size);
  return n > 0 ? (int)n : -1;
}

static void tls_open(int socket, const char *address, char **arguments) {
  static struct bytes ca, ca_name, own, key;
  static br_x509_decoder_context ca_decoder;
  static br_skey_decoder_context key_decoder;
  static br_x509_trust_anchor anchor;
  static br_x509_certificate chain;
  load(&ca, arguments[0]);
  load(&own, arguments[1]);
  load(&key, arguments[2]);

  br_x509_decoder_init(&ca_decoder, append, &ca_name);
  br_x509_decoder_push(&ca_decoder, ca.data, ca.size);
  if (br_x509_decoder_get_pkey(&ca_decoder) == NULL) fail("the CA", br_x509_decoder_last_error(&ca_decoder));
  anchor = (br_x509_trust_anchor){{ca_name.data, ca_name.size}, BR_X509_TA_CA, *br_x509_decoder_get_pkey(&ca_decoder)};
  br_skey_decoder_init(&key_decoder);
  br_skey_decoder_push(&key_decoder, key.data, key.size);
  if (br_skey_decoder_get_ec(&key_decoder) == NULL) fail("the key", br_skey_decoder_last_error(&key_decoder));
  chain = (br_x509_certificate){own.data, own.size};

  br_ssl_client_init_full(&client, &verifier, &anchor, 1);
  const uint32_t days_before_1970 = 719528;
  br_x509_minimal_set_time(&verifier, days_before_1970, 0);
  br_ssl_client_set_single_ec(&client, &chain, 1, br_skey_decoder_get_ec(&key_decoder), BR_KEYTYPE_SIGN, 0,
                              br_ec_get_default(), br_ecdsa_sign_asn1_get_default());
  br_ssl_engine_set_buffers_bidi(&client.eng, input, sizeof input, output, sizeof output);
  br_ssl_client_reset(&client, address, 0);
  fd = socket;
  br_sslio_init(&io, &client.eng, from_socket, NULL, to_socket, NULL);
}

static void tls_write(const unsigned char *data, size_t size) {
  if (br_sslio_write_all(&io, data, size) != 0 || br_sslio_flush(&io) != 0) fail("BearSSL", br_ssl_engine_last_error(&client.eng));
}

static void tls_read(unsigned char *data, size_t size) {
  if (br_sslio_read_all(&io, data, size) != 0) fail("BearSSL", br_ssl_engine_last_error(&client.eng));
}
