/* x25519 (RFC 7748) and Ed25519 (RFC 8032).
 *
 * Behind the prefix, the first five functions have the arguments and results of AWS-LC's. Every pointer
 * must be valid for the size shown, but an empty message may be NULL. An output may be the same memory as
 * an input. Any thread may call any function.
 */
#ifndef CORE25519_H
#define CORE25519_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns 1, or 0 if the shared key is all zeros because the peer's point has a small order. */
int core25519_X25519(uint8_t out_shared_key[32], const uint8_t private_key[32],
                     const uint8_t peer_public_value[32]);

/* A private key is any 32 random bytes. */
void core25519_X25519_public_from_private(uint8_t out_public_value[32], const uint8_t private_key[32]);

/* The private key is the seed, then the public key. */
void core25519_ED25519_keypair_from_seed(uint8_t out_public_key[32], uint8_t out_private_key[64],
                                         const uint8_t seed[32]);

/* Returns 1. Signing with a private key whose public half is wrong gives the key away. */
int core25519_ED25519_sign(uint8_t out_sig[64], const uint8_t *message, size_t message_len,
                           const uint8_t private_key[64]);

/* Returns 1 if the signature is valid, and 0 otherwise. */
int core25519_ED25519_verify(const uint8_t *message, size_t message_len, const uint8_t signature[64],
                             const uint8_t public_key[32]);

/* The name of the back end in use. */
const char *core25519_backend(void);

/* Uses that back end from now on and returns 1, or returns 0 if this processor has none of that name. */
int core25519_force_backend(const char *name);

#ifdef __cplusplus
}
#endif

#endif
