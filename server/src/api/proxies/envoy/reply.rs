//! Writes a `RateLimitResponse`.
//!
//! Its generated type owns every name and value, and making those would be a twentieth of a check. The fields of a
//! protobuf message may come in any order, so each is written as it is known.

use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_response::Code;
use envoy_types::pb::google::protobuf::value::Kind;
use envoy_types::pb::google::protobuf::{Struct, Value};
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint, int32, key_len, message};
use weir_engine::Decision;
use weir_engine::headers::{READABLE_BY_PAGES, identity};

use crate::http::problem::Problem;

// The fields of `RateLimitResponse`.
const OVERALL_CODE: u32 = 1;
const STATUSES: u32 = 2;
const RESPONSE_HEADERS: u32 = 3;
const REQUEST_HEADERS: u32 = 4;
const RAW_BODY: u32 = 5;
const DYNAMIC_METADATA: u32 = 6;

/// A `DescriptorStatus` with only its code.
#[derive(prost::Message)]
struct Status {
    #[prost(int32, tag = "1")]
    code: i32,
}

pub enum Verdict<'a> {
    Decided(&'a Decision),
    /// The caller's own values were wrong.
    Invalid(&'a Problem),
    /// Usage was reported.
    Accepted,
}

pub struct Reply {
    /// Each gets a status of its own.
    pub descriptors: usize,
    pub is_from_page: bool,
}

impl Reply {
    pub fn write(&self, verdict: Verdict, out: &mut Vec<u8>) {
        match verdict {
            Verdict::Accepted => self.write_code(Code::Ok, out),
            Verdict::Invalid(problem) => {
                write_header(RESPONSE_HEADERS, "content-type", "application/problem+json", out);
                let body = serde_json::to_string(problem).expect("a problem is always valid JSON");
                self.write_refusal(problem.status, &body, out);
            }
            Verdict::Decided(decision) => {
                for (name, value) in decision.headers.iter() {
                    write_header(RESPONSE_HEADERS, name, value, out);
                }
                if !decision.allowed
                    && let Some(reason) = decision.reason
                {
                    return self.write_refusal(reason.http_status(), decision.body.as_deref().unwrap_or_default(), out);
                }
                for (name, value) in identity(decision) {
                    write_header(REQUEST_HEADERS, name, &value, out);
                }
                self.write_code(Code::Ok, out);
            }
        }
    }

    /// Envoy answers every refusal with 429. Its config can put that right from `status` in the metadata.
    fn write_refusal(&self, status: u16, body: &str, out: &mut Vec<u8>) {
        self.write_code(Code::OverLimit, out);
        write_text(RAW_BODY, body, out);
        let status = ("status".to_owned(), Value { kind: Some(Kind::NumberValue(status.into())) });
        message::encode(DYNAMIC_METADATA, &Struct { fields: [status].into() }, out);
        if self.is_from_page {
            for (name, value) in READABLE_BY_PAGES {
                write_header(RESPONSE_HEADERS, name, value, out);
            }
        }
    }

    fn write_code(&self, code: Code, out: &mut Vec<u8>) {
        let code = code.into();
        int32::encode(OVERALL_CODE, &code, out);
        for _ in 0..self.descriptors {
            message::encode(STATUSES, &Status { code }, out);
        }
    }
}

/// A `HeaderValue`, whose first two fields are its name and its value.
fn write_header(field: u32, name: &str, value: &str, out: &mut Vec<u8>) {
    let length = |text: &str| key_len(1) + encoded_len_varint(text.len() as u64) + text.len();
    encode_key(field, WireType::LengthDelimited, out);
    encode_varint((length(name) + length(value)) as u64, out);
    write_text(1, name, out);
    write_text(2, value, out);
}

fn write_text(field: u32, text: &str, out: &mut Vec<u8>) {
    encode_key(field, WireType::LengthDelimited, out);
    encode_varint(text.len() as u64, out);
    out.extend_from_slice(text.as_bytes());
}
