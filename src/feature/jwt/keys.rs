//! A JWT provider's keys. Envoy refuses a set without a usable key, and with it every other provider's.

use base64::{
    Engine,
    alphabet::URL_SAFE,
    engine::{DecodePaddingMode, GeneralPurpose, general_purpose::NO_PAD},
};
use serde_json::{Map, Value, json};
use x509_parser::num_bigint::BigUint;

/// For where the real keys are out of reach. Its bytes are a sentence, so no one has the private half.
pub const STAND_IN: &str =
    r#"{"keys":[{"crv":"Ed25519","kty":"OKP","x":"YSBzdGFuZC1pbiwgd2hpY2ggdmVyaWZpZXMgbm9uZS4"}]}"#;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &URL_SAFE,
    NO_PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent).with_decode_allow_trailing_bits(true),
);

/// A key set with a usable key. It may hold shared secrets.
pub struct Keys {
    pub set: String,
    pub place: Place,
}

/// Where keys come from. That stays the same when they are rotated.
pub enum Place {
    Inline,
    /// Which entry of which object.
    Stored(String),
    /// The document's id.
    Remote(std::sync::Arc<str>),
}

pub fn usable_set(json: &[u8]) -> Result<String, String> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let set: Value = serde_json::from_slice(json).map_err(|error| format!("the keys are not JSON: {error}"))?;
    let all = set["keys"].as_array().map_or(std::slice::from_ref(&set), Vec::as_slice);
    let mut usable: Vec<Map<String, Value>> = all.iter().filter_map(usable).collect();
    if usable.is_empty() {
        return Err("there is no key that can verify a signature".into());
    }
    // Some issuers list their keys in another order each time.
    usable.sort_by_cached_key(|key| json!(key).to_string());
    Ok(json!({"keys": usable}).to_string())
}

/// Takes what [`usable_set`] gives.
pub fn has_shared_key(set: &str) -> bool {
    set.contains(r#""kty":"oct""#)
}

/// All of the key that verifying takes. A private half that was pasted along stays behind.
fn usable(key: &Value) -> Option<Map<String, Value>> {
    let text = |field: &str| key[field].as_str();
    let bytes = |field: &str| BASE64.decode(text(field)?).ok().filter(|bytes| !bytes.is_empty());
    let is_for = |algorithms: &[&str]| text("alg").is_none_or(|own| algorithms.contains(&own));
    let (is_sound, material): (bool, &[&str]) = match (text("kty")?, text("crv")) {
        ("RSA", _) => {
            let (modulus, exponent) = (bytes("n")?, bytes("e")?);
            let (modulus, exponent) = (without_zeros(&modulus), without_zeros(&exponent));
            let is_sound = (128..=2048).contains(&modulus.len())
                && modulus.last()? % 2 == 1
                && matches!(exponent, [3] | [1, 0, 1]);
            (is_sound && is_for(&["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]), &["n", "e"])
        }
        ("EC", Some(curve)) => {
            let curve = CURVES.iter().find(|own| own.name == curve)?;
            (is_for(&[curve.algorithm]) && curve.holds(&bytes("x")?, &bytes("y")?), &["x", "y"])
        }
        ("OKP", Some("Ed25519")) => (is_for(&["EdDSA"]) && bytes("x")?.len() == 32, &["x"]),
        ("oct", _) => (is_for(&["HS256", "HS384", "HS512"]), &["k"]),
        _ => return None,
    };
    let labels =
        ["kty", "kid", "alg", "crv"].into_iter().filter_map(|field| Some(Some((field.into(), text(field)?.into()))));
    let material = material.iter().map(|field| Some(((*field).into(), BASE64.encode(bytes(field)?).into())));
    labels.chain(material).collect::<Option<_>>().filter(|_| is_sound)
}

fn without_zeros(number: &[u8]) -> &[u8] {
    &number[number.iter().take_while(|byte| **byte == 0).count()..]
}

/// One of NIST's curves, y² = x³ - 3x + b modulo p.
struct Curve {
    name: &'static str,
    algorithm: &'static str,
    p: &'static str,
    b: &'static str,
}

const CURVES: [Curve; 3] = [
    Curve {
        name: "P-256",
        algorithm: "ES256",
        p: "ffffffff00000001000000000000000000000000ffffffffffffffffffffffff",
        b: "5ac635d8aa3a93e7b3ebbd55769886bc651d06b0cc53b0f63bce3c3e27d2604b",
    },
    Curve {
        name: "P-384",
        algorithm: "ES384",
        p: "fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffeffffffff0000000000000000ffffffff",
        b: "b3312fa7e23ee7e4988e056be3f82d19181d9c6efe8141120314088f5013875ac656398d8a2ed19d2a85c8edd3ec2aef",
    },
    Curve {
        name: "P-521",
        algorithm: "ES512",
        p: "1fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff\
            fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff",
        b: "51953eb9618e1c9a1f929a21a0b68540eea2da725b99b315f3b8b489918ef109e\
            156193951ec7e937b1652c0bd3bb1bf073573df883d2c34f1ef451fd46b503f00",
    },
];

impl Curve {
    fn holds(&self, x: &[u8], y: &[u8]) -> bool {
        let [p, b] = [self.p, self.b].map(|hex| BigUint::parse_bytes(hex.as_bytes(), 16).expect("it is hexadecimal"));
        let [x, y] = [x, y].map(BigUint::from_bytes_be);
        x < p && y < p && (y.pow(2) + &x * 3u8) % &p == (x.pow(3) + b) % &p
    }
}
