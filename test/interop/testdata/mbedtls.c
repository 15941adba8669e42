// The device of device.h on Mbed TLS, which offers one cipher suite and checks the address that it dials.
//
// Its own arguments are the files of the CA's certificate, the device's certificate and its key, and then the suite.
#include <mbedtls/ctr_drbg.h>
#include <mbedtls/entropy.h>
#include <mbedtls/net_sockets.h>
#include <mbedtls/ssl.h>
#include <mbedtls/version.h>

#include "device.h"

static mbedtls_ssl_context session;

static void check(const char *what, int result) {
  if (result < 0) fail(what, result);
}

static void tls_open(int socket, const char *address, char **arguments) {
  static mbedtls_entropy_context entropy;
  static mbedtls_ctr_drbg_context generator;
  static mbedtls_x509_crt ca, own;
  static mbedtls_pk_context key;
  static mbedtls_ssl_config config;
  static mbedtls_net_context net;
  static int suites[2];
  mbedtls_entropy_init(&entropy);
  mbedtls_ctr_drbg_init(&generator);
  mbedtls_x509_crt_init(&ca);
  mbedtls_x509_crt_init(&own);
  mbedtls_pk_init(&key);
  mbedtls_ssl_config_init(&config);
  mbedtls_ssl_init(&session);

  check("seed", mbedtls_ctr_drbg_seed(&generator, mbedtls_entropy_func, &entropy, NULL, 0));
  check("the CA", mbedtls_x509_crt_parse_file(&ca, arguments[0]));
  check("the certificate", mbedtls_x509_crt_parse_file(&own, arguments[1]));
#if MBEDTLS_VERSION_MAJOR < 3
  check("the key", mbedtls_pk_parse_keyfile(&key, arguments[2], NULL));
#else
  check("the key", mbedtls_pk_parse_keyfile(&key, arguments[2], NULL, mbedtls_ctr_drbg_random, &generator));
#endif
  suites[0] = mbedtls_ssl_get_ciphersuite_id(arguments[3]);
  if (suites[0] == 0) fail("an unknown suite", 0);

  check("defaults", mbedtls_ssl_config_defaults(&config, MBEDTLS_SSL_IS_CLIENT, MBEDTLS_SSL_TRANSPORT_STREAM, MBEDTLS_SSL_PRESET_DEFAULT));
#if MBEDTLS_VERSION_MAJOR >= 3
  mbedtls_ssl_conf_max_tls_version(&config, MBEDTLS_SSL_VERSION_TLS1_2);
#endif
  mbedtls_ssl_conf_authmode(&config, MBEDTLS_SSL_VERIFY_REQUIRED);
  mbedtls_ssl_conf_rng(&config, mbedtls_ctr_drbg_random, &generator);
  mbedtls_ssl_conf_ca_chain(&config, &ca, NULL);
  mbedtls_ssl_conf_ciphersuites(&config, suites);
  check("the pair", mbedtls_ssl_conf_own_cert(&config, &own, &key));
  check("setup", mbedtls_ssl_setup(&session, &config));
  check("the name", mbedtls_ssl_set_hostname(&session, address));
  net.fd = socket;
  mbedtls_ssl_set_bio(&session, &net, mbedtls_net_send, mbedtls_net_recv, NULL);
  check("handshake", mbedtls_ssl_handshake(&session));
}

static void tls_write(const unsigned char *data, size_t size) {
  int n = mbedtls_ssl_write(&session, data, size);
  if (n != (int)size) fail("write", n);
}

static void tls_read(unsigned char *data, size_t size) {
  while (size > 0) {
    int n = mbedtls_ssl_read(&session, data, size);
    if (n <= 0) fail("read", n);
    data += n;
    size -= n;
  }
}
