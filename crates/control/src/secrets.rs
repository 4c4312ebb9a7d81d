//! Randomness, secrets and TLS.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use weir_engine::values::Secret;

pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

/// `prefix`, then 240 random bits that are safe in a URL.
pub fn new_secret(prefix: &str) -> Secret {
    format!("{prefix}{}", URL_SAFE_NO_PAD.encode(random_bytes::<30>())).into()
}

/// A positive number that no other process will pick.
pub fn random_id() -> i64 {
    (i64::from_le_bytes(random_bytes()) >> 16).abs() + 1
}

/// Chooses the process's one TLS provider. Call it before making any HTTPS or TLS client.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is quick to build with any C compiler")]
pub fn enable_tls() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}
