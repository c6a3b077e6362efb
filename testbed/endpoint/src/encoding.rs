//! This module splits and joins the DER elements and the TLS vectors of which certificates and hellos are
//! made.

use anyhow::{Context, Result};
use yasna::Tag;
use yasna::models::TaggedDerValue;

/// Returns the encoding of each element of a SEQUENCE.
pub fn der_children(sequence: &[u8]) -> Result<Vec<&[u8]>> {
    let raw = |element: yasna::BERReader<'_, '_>| element.read_tagged_der().map(drop);
    Ok(yasna::parse_der(sequence, |reader| {
        reader.collect_sequence_of(|element| Ok(element.read_with_buffer(raw)?.1))
    })?)
}

/// Returns an element without its tag and its length.
pub fn der_contents(element: &[u8]) -> Result<&[u8]> {
    let length = yasna::parse_der(element, |reader| reader.read_tagged_der())?.value().len();
    Ok(&element[element.len() - length..])
}

/// Returns the constructed element that has this tag and holds these elements.
pub fn der_element(tag: Tag, children: &[&[u8]]) -> Vec<u8> {
    let value = TaggedDerValue::from_tag_pc_and_bytes(tag, yasna::PCBit::Constructed, children.concat());
    yasna::construct_der(|writer| writer.write_tagged_der(&value))
}

/// Returns the contents behind their length (RFC 8446, section 3.4).
pub fn tls_vector(length_bytes: usize, contents: &[u8]) -> Vec<u8> {
    [&contents.len().to_be_bytes()[size_of::<usize>() - length_bytes..], contents].concat()
}

/// A `TlsReader` takes fields from the front of bytes that are in TLS's presentation language.
pub struct TlsReader<'a>(pub &'a [u8]);

impl<'a> TlsReader<'a> {
    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).context("it is truncated")
    }

    pub fn integer(&mut self, length: usize) -> Result<u64> {
        Ok(self.bytes(length)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    pub fn vector(&mut self, length_bytes: usize) -> Result<&'a [u8]> {
        let length = self.integer(length_bytes)?;
        self.bytes(length as usize)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
