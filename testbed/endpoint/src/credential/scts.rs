//! This module verifies the signed certificate timestamps (SCTs) that are embedded in a leaf (RFC 6962).

use anyhow::{Context, Result, ensure};
use yasna::Tag;
use yasna::tags::TAG_SEQUENCE;

use super::{VerifyingKey, sha256};
use crate::encoding::{TlsReader, der_children, der_contents, der_element, tls_vector};

/// This is the OID 1.3.6.1.4.1.11129.2.4.2 in DER.
const SCT_LIST_OID: &[u8] = &[6, 10, 0x2b, 6, 1, 4, 1, 0xd6, 0x79, 2, 4, 2];
const VERSION_1: u8 = 0;
const CERTIFICATE_TIMESTAMP: u8 = 0;
const PRECERTIFICATE_ENTRY: &[u8] = &[0, 1];

/// Fails unless the leaf has a valid SCT from each log, in the order of `logs`.
pub fn verify(leaf: &[u8], issuer: &VerifyingKey, logs: &[VerifyingKey]) -> Result<()> {
    let (precertificate, list) = split_off_sct_list(leaf)?;
    let entry = [&sha256(&[&issuer.spki]), &*tls_vector(3, &precertificate)].concat();
    let mut scts = TlsReader(TlsReader(list).vector(2)?);
    for log in logs {
        let mut sct = TlsReader(scts.vector(2).context("the leaf has too few")?);
        let (version, log_id, timestamp) = (sct.bytes(1)?, sct.bytes(32)?, sct.bytes(8)?);
        let (extensions, scheme) = (tls_vector(2, sct.vector(2)?), sct.integer(2)?);
        ensure!(version == [VERSION_1] && log_id == sha256(&[&log.spki]), "it is from an unknown log");
        ensure!(scheme == u64::from(log.scheme), "it has another algorithm than its log");
        let signed =
            [version, &[CERTIFICATE_TIMESTAMP], timestamp, PRECERTIFICATE_ENTRY, &entry, &extensions];
        log.verify(&signed.concat(), sct.vector(2)?)?;
    }
    Ok(())
}

/// Returns the TBSCertificate as the logs saw it, which is without its SCTs, and the list of those SCTs.
fn split_off_sct_list(leaf: &[u8]) -> Result<(Vec<u8>, &[u8])> {
    let mut fields = der_children(der_children(leaf)?.first().context("the leaf is empty")?)?;
    let mut extensions = der_children(der_contents(fields.pop().context("the leaf is empty")?)?)?;
    let is_sct_list = |extension: &&[u8]| der_contents(extension).is_ok_and(|c| c.starts_with(SCT_LIST_OID));
    let found = extensions.remove(extensions.iter().position(is_sct_list).context("the leaf has none")?);
    let value = der_children(found)?.pop().context("the extension is empty")?;
    let others = der_element(Tag::context(3), &[&der_element(TAG_SEQUENCE, &extensions)]);
    let others: &[u8] = if extensions.is_empty() { &[] } else { &others };
    let precertificate = der_element(TAG_SEQUENCE, &[&fields.concat(), others]);
    // The extension's value is an OCTET STRING that holds another.
    Ok((precertificate, der_contents(der_contents(value)?)?))
}
