/* This file builds s2n-tls security policies that allow only TLS 1.3 and the groups in the policy's name:
 *
 *   "X25519MLKEM768"                 one group
 *   "X25519MLKEM768 beside x25519"   two groups, with a key share for each
 *   "X25519MLKEM768 after x25519"    two groups, with a key share only for the second until a HelloRetryRequest
 *
 * s2n-tls chooses algorithms only by named policy, and its own policies do not isolate every group.
 * The linker's --wrap option (see build.rs) diverts two functions of s2n-tls to the __wrap_ functions here.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tls/extensions/s2n_client_key_share.h"
#include "tls/s2n_connection.h"
#include "tls/s2n_security_policies.h"
#include "tls/s2n_tls13.h"

int s2n_config_set_security_policy(struct s2n_config *config, const struct s2n_security_policy *policy);
int __real_s2n_config_set_cipher_preferences(struct s2n_config *config, const char *name);
int __real_s2n_extension_send(const s2n_extension_type *type, struct s2n_connection *conn, struct s2n_stuffer *out);

static struct s2n_cipher_suite *tls13_suites[] = {
    &s2n_tls13_aes_128_gcm_sha256,
    &s2n_tls13_aes_256_gcm_sha384,
    &s2n_tls13_chacha20_poly1305_sha256,
};
static const struct s2n_cipher_preferences cipher_preferences = {
    .count = s2n_array_len(tls13_suites),
    .suites = tls13_suites,
};

/* Every policy offers all of these signature schemes, so the ClientHello's size depends on the group alone. */
static const struct s2n_signature_scheme *const signature_schemes[] = {
    &s2n_mldsa44,
    &s2n_mldsa65,
    &s2n_mldsa87,
    &s2n_ecdsa_sha256,
    &s2n_ecdsa_sha384,
    &s2n_ecdsa_sha512,
    &s2n_rsa_pss_rsae_sha256,
    &s2n_rsa_pkcs1_sha256, /* TLS 1.3 allows PKCS#1 only for the signatures on certificates. */
};
static const struct s2n_signature_preferences signature_preferences = {
    .count = s2n_array_len(signature_schemes),
    .signature_schemes = signature_schemes,
};

/* A named_group is a TLS key exchange group, which s2n-tls knows either as a curve or as a KEM group. */
static const struct named_group {
    const char *name;
    const struct s2n_ecc_named_curve *curve;
    const struct s2n_kem_group *kem;
} known_groups[] = {
    { "x25519", .curve = &s2n_ecc_curve_x25519 },
    { "secp256r1", .curve = &s2n_ecc_curve_secp256r1 },
    { "secp384r1", .curve = &s2n_ecc_curve_secp384r1 },
    { "secp521r1", .curve = &s2n_ecc_curve_secp521r1 },
    { "X25519MLKEM768", .kem = &s2n_x25519_mlkem_768 },
    { "SecP256r1MLKEM768", .kem = &s2n_secp256r1_mlkem_768 },
    { "SecP384r1MLKEM1024", .kem = &s2n_secp384r1_mlkem_1024 },
    { "MLKEM1024", .kem = &s2n_pure_mlkem_1024 },
};

/* A custom_policy is an s2n-tls security policy together with the lists that it points to. It is never freed.
 * The s2n-tls policy comes first, so that a pointer to it is also a pointer to the custom_policy. */
struct custom_policy {
    struct s2n_security_policy base;
    struct s2n_ecc_preferences ecc;
    struct s2n_kem_preferences kem;
    const struct s2n_ecc_named_curve *curves[2];
    const struct s2n_kem_group *kems[2];
    /* A policy that provokes a HelloRetryRequest takes the first ClientHello's key share from this other policy. */
    const struct custom_policy *first_hello_policy;
};

static const struct named_group *find_group(const char *name)
{
    for (size_t i = 0; i < s2n_array_len(known_groups); i++) {
        if (strcmp(name, known_groups[i].name) == 0) {
            return &known_groups[i];
        }
    }
    return NULL;
}

/* Allocates a policy that allows one group, or two if second_group is not NULL. */
static struct custom_policy *new_policy(const struct named_group *group, const struct named_group *second_group)
{
    struct custom_policy *policy = calloc(1, sizeof *policy);
    if (!policy) {
        abort();
    }
    const struct named_group *chosen[] = { group, second_group };
    uint8_t kem_count = 0;
    for (size_t i = 0; i < 2 && chosen[i]; i++) {
        if (chosen[i]->curve) {
            policy->curves[policy->ecc.count++] = chosen[i]->curve;
        } else {
            policy->kems[kem_count++] = chosen[i]->kem;
        }
    }
    policy->ecc.ecc_curves = policy->curves;
    /* s2n_kem_preferences has a const member, so the struct cannot be assigned and is copied instead. */
    struct s2n_kem_preferences kem = { .tls13_kem_group_count = kem_count, .tls13_kem_groups = policy->kems };
    memcpy(&policy->kem, &kem, sizeof kem);
    policy->base = (struct s2n_security_policy){
        .minimum_protocol_version = S2N_TLS13,
        .cipher_preferences = &cipher_preferences,
        .signature_preferences = &signature_preferences,
        .ecc_preferences = &policy->ecc,
        .kem_preferences = &policy->kem,
    };
    return policy;
}

/* Sets a custom policy if the name consists of known groups, and leaves any other name to s2n-tls. */
int __wrap_s2n_config_set_cipher_preferences(struct s2n_config *config, const char *name)
{
    char first[32] = "", relation[32] = "", second[32] = "";
    int word_count = sscanf(name, "%31s %31s %31s", first, relation, second);
    const struct named_group *group = find_group(first), *second_group = find_group(second);
    if (!group || (word_count > 1 && !second_group)) {
        return __real_s2n_config_set_cipher_preferences(config, name);
    }
    struct custom_policy *policy = new_policy(group, second_group);
    if (strcmp(relation, "after") == 0) {
        policy->first_hello_policy = new_policy(second_group, NULL);
    }
    return s2n_config_set_security_policy(config, &policy->base);
}

/* s2n-tls always sends key shares for its policy's first KEM group and first curve. To provoke a HelloRetryRequest,
 * this wrapper swaps in a policy with only the second group while s2n-tls writes the first ClientHello's key shares. */
int __wrap_s2n_extension_send(const s2n_extension_type *type, struct s2n_connection *conn, struct s2n_stuffer *out)
{
    const struct s2n_security_policy *current = NULL;
    bool is_custom = s2n_connection_get_security_policy(conn, &current) == S2N_SUCCESS
            && current->cipher_preferences == &cipher_preferences;
    const struct custom_policy *substitute = is_custom ? ((const struct custom_policy *) current)->first_hello_policy : NULL;
    if (!substitute || type != &s2n_client_key_share_extension || s2n_is_hello_retry_handshake(conn)) {
        return __real_s2n_extension_send(type, conn, out);
    }
    conn->security_policy_override = &substitute->base;
    int result = __real_s2n_extension_send(type, conn, out);
    conn->security_policy_override = NULL;
    return result;
}
