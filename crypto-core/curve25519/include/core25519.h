/* This header declares the C library for x25519 key exchange (RFC 7748) and Ed25519 signatures (RFC 8032).
 *
 * The first five functions have the arguments and results of the AWS-LC functions that have the same names
 * without the prefix "core25519_". Every pointer must be valid for the size shown, but an empty message may
 * be NULL. An output may be the same memory as an input. Any thread may call any function.
 */
#ifndef CORE25519_H
#define CORE25519_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Computes the shared key and returns 1. Returns 0 if the shared key is all zeros, which happens when the
 * peer's public value is a point of small order and so gives the same result for every private key. */
int core25519_X25519(uint8_t out_shared_key[32], const uint8_t private_key[32],
                     const uint8_t peer_public_value[32]);

/* Computes the x25519 public value of a private key. A private key is any 32 random bytes. */
void core25519_X25519_public_from_private(uint8_t out_public_value[32], const uint8_t private_key[32]);

/* Derives an Ed25519 key pair from a secret seed. The private key is the seed followed by the public key. */
void core25519_ED25519_keypair_from_seed(uint8_t out_public_key[32], uint8_t out_private_key[64],
                                         const uint8_t seed[32]);

/* Signs the message and returns 1. The second half of the private key must be the matching public key,
 * because signing with a wrong one reveals the private key. */
int core25519_ED25519_sign(uint8_t out_sig[64], const uint8_t *message, size_t message_len,
                           const uint8_t private_key[64]);

/* Returns 1 if the signature is valid, and 0 otherwise. */
int core25519_ED25519_verify(const uint8_t *message, size_t message_len, const uint8_t signature[64],
                             const uint8_t public_key[32]);

/* Returns the name of the back end (the implementation for one kind of CPU) that is in use. */
const char *core25519_backend(void);

/* Switches to the named back end and returns 1. Returns 0 if this CPU can run no back end of that name. */
int core25519_force_backend(const char *name);

#ifdef __cplusplus
}
#endif

#endif
