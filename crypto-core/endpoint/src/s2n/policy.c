/* Security policies that hold TLS 1.3 and exactly one group, each named after its group.
 *
 * s2n-tls chooses algorithms only by named policy, and its own policies do not isolate every group.
 * The linker sends the bindings' calls of s2n_config_set_cipher_preferences here (see build.rs).
 */
#include <string.h>

#include "tls/s2n_security_policies.h"

int s2n_config_set_security_policy(struct s2n_config *config, const struct s2n_security_policy *policy);
int __real_s2n_config_set_cipher_preferences(struct s2n_config *config, const char *name);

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
    &s2n_rsa_pss_rsae_sha256,
    &s2n_rsa_pkcs1_sha256, /* In TLS 1.3, only for the signatures on certificates. */
};
static const struct s2n_signature_preferences signatures = {
    .count = s2n_array_len(schemes),
    .signature_schemes = schemes,
};

#define POLICY(curves, kems) { \
    .minimum_protocol_version = S2N_TLS13, \
    .cipher_preferences = &ciphers, \
    .signature_preferences = &signatures, \
    .ecc_preferences = curves, \
    .kem_preferences = kems, \
}
#define ONE_CURVE(curve) (&(const struct s2n_ecc_preferences){ \
    .count = 1, \
    .ecc_curves = (const struct s2n_ecc_named_curve *const[]){ &curve }, \
})
#define ONE_KEM(group) (&(const struct s2n_kem_preferences){ \
    .tls13_kem_group_count = 1, \
    .tls13_kem_groups = (const struct s2n_kem_group *[]){ &group }, \
})

static const struct {
    const char *name;
    struct s2n_security_policy policy;
} policies[] = {
    { "x25519", POLICY(ONE_CURVE(s2n_ecc_curve_x25519), &kem_preferences_null) },
    { "secp256r1", POLICY(ONE_CURVE(s2n_ecc_curve_secp256r1), &kem_preferences_null) },
    { "secp384r1", POLICY(ONE_CURVE(s2n_ecc_curve_secp384r1), &kem_preferences_null) },
    { "secp521r1", POLICY(ONE_CURVE(s2n_ecc_curve_secp521r1), &kem_preferences_null) },
    { "X25519MLKEM768", POLICY(&s2n_ecc_preferences_null, ONE_KEM(s2n_x25519_mlkem_768)) },
    { "SecP256r1MLKEM768", POLICY(&s2n_ecc_preferences_null, ONE_KEM(s2n_secp256r1_mlkem_768)) },
    { "SecP384r1MLKEM1024", POLICY(&s2n_ecc_preferences_null, ONE_KEM(s2n_secp384r1_mlkem_1024)) },
    { "MLKEM1024", POLICY(&s2n_ecc_preferences_null, ONE_KEM(s2n_pure_mlkem_1024)) },
};

int __wrap_s2n_config_set_cipher_preferences(struct s2n_config *config, const char *name)
{
    for (size_t i = 0; i < s2n_array_len(policies); i++) {
        if (strcmp(name, policies[i].name) == 0) {
            return s2n_config_set_security_policy(config, &policies[i].policy);
        }
    }
    return __real_s2n_config_set_cipher_preferences(config, name);
}
