/* Security policies that hold TLS 1.3 and exactly the groups that their name gives:
 *
 *   "X25519MLKEM768"                 one group
 *   "X25519MLKEM768 beside x25519"   two, with a key share for each
 *   "X25519MLKEM768 after x25519"    two, with a key share for the second until the server asks again
 *
 * s2n-tls chooses algorithms only by named policy, and its own policies do not isolate every group.
 * The linker sends the calls of the two __wrap_ functions here (see build.rs).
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

static struct s2n_cipher_suite *suites[] = {
    &s2n_tls13_aes_128_gcm_sha256,
    &s2n_tls13_aes_256_gcm_sha384,
    &s2n_tls13_chacha20_poly1305_sha256,
};
static const struct s2n_cipher_preferences ciphers = { .count = s2n_array_len(suites), .suites = suites };

/* Always all of them, so that the size of the ClientHello depends on the group alone. */
static const struct s2n_signature_scheme *const schemes[] = {
    &s2n_mldsa44,
    &s2n_mldsa65,
    &s2n_mldsa87,
    &s2n_ecdsa_sha256,
    &s2n_ecdsa_sha384,
    &s2n_ecdsa_sha512,
    &s2n_rsa_pss_rsae_sha256,
    &s2n_rsa_pkcs1_sha256, /* In TLS 1.3, only for the signatures on certificates. */
};
static const struct s2n_signature_preferences signatures = {
    .count = s2n_array_len(schemes),
    .signature_schemes = schemes,
};

static const struct group {
    const char *name;
    const struct s2n_ecc_named_curve *curve;
    const struct s2n_kem_group *kem;
} groups[] = {
    { "x25519", .curve = &s2n_ecc_curve_x25519 },
    { "secp256r1", .curve = &s2n_ecc_curve_secp256r1 },
    { "secp384r1", .curve = &s2n_ecc_curve_secp384r1 },
    { "secp521r1", .curve = &s2n_ecc_curve_secp521r1 },
    { "X25519MLKEM768", .kem = &s2n_x25519_mlkem_768 },
    { "SecP256r1MLKEM768", .kem = &s2n_secp256r1_mlkem_768 },
    { "SecP384r1MLKEM1024", .kem = &s2n_secp384r1_mlkem_1024 },
    { "MLKEM1024", .kem = &s2n_pure_mlkem_1024 },
};

/* With all that it points to. It lasts as long as the process. */
struct policy {
    struct s2n_security_policy s2n;
    struct s2n_ecc_preferences ecc;
    struct s2n_kem_preferences kem;
    const struct s2n_ecc_named_curve *curves[2];
    const struct s2n_kem_group *kems[2];
    const struct policy *first_shares;
};

static const struct group *find(const char *name)
{
    for (size_t i = 0; i < s2n_array_len(groups); i++) {
        if (strcmp(name, groups[i].name) == 0) {
            return &groups[i];
        }
    }
    return NULL;
}

/* `other` may be NULL. */
static struct policy *policy_of(const struct group *group, const struct group *other)
{
    struct policy *policy = calloc(1, sizeof *policy);
    if (!policy) {
        abort();
    }
    const struct group *both[] = { group, other };
    uint8_t kems = 0;
    for (size_t i = 0; i < 2 && both[i]; i++) {
        if (both[i]->curve) {
            policy->curves[policy->ecc.count++] = both[i]->curve;
        } else {
            policy->kems[kems++] = both[i]->kem;
        }
    }
    policy->ecc.ecc_curves = policy->curves;
    /* Its count is a constant member, and so cannot be assigned. */
    struct s2n_kem_preferences kem = { .tls13_kem_group_count = kems, .tls13_kem_groups = policy->kems };
    memcpy(&policy->kem, &kem, sizeof kem);
    policy->s2n = (struct s2n_security_policy){
        .minimum_protocol_version = S2N_TLS13,
        .cipher_preferences = &ciphers,
        .signature_preferences = &signatures,
        .ecc_preferences = &policy->ecc,
        .kem_preferences = &policy->kem,
    };
    return policy;
}

int __wrap_s2n_config_set_cipher_preferences(struct s2n_config *config, const char *name)
{
    char first[32] = "", how[32] = "", second[32] = "";
    int words = sscanf(name, "%31s %31s %31s", first, how, second);
    const struct group *group = find(first), *other = find(second);
    if (!group || (words > 1 && !other)) {
        return __real_s2n_config_set_cipher_preferences(config, name);
    }
    struct policy *policy = policy_of(group, other);
    if (strcmp(how, "after") == 0) {
        policy->first_shares = policy_of(other, NULL);
    }
    return s2n_config_set_security_policy(config, &policy->s2n);
}

/* s2n-tls sends shares for its policy's first KEM and first curve. So while it writes them into the first
 * hello, it is shown another policy. */
int __wrap_s2n_extension_send(const s2n_extension_type *type, struct s2n_connection *conn, struct s2n_stuffer *out)
{
    const struct s2n_security_policy *own = NULL;
    bool is_ours = s2n_connection_get_security_policy(conn, &own) == S2N_SUCCESS && own->cipher_preferences == &ciphers;
    const struct policy *shares = is_ours ? ((const struct policy *) own)->first_shares : NULL;
    if (!shares || type != &s2n_client_key_share_extension || s2n_is_hello_retry_handshake(conn)) {
        return __real_s2n_extension_send(type, conn, out);
    }
    conn->security_policy_override = &shares->s2n;
    int result = __real_s2n_extension_send(type, conn, out);
    conn->security_policy_override = NULL;
    return result;
}
