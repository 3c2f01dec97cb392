//! Signing keys, their JWKs and their tokens, as an identity provider would issue them.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair, RsaPublicKeyComponents};
use rsa::pkcs8::EncodePrivateKey;
use serde_json::{Value, json};

/// A freshly generated key with a random key ID.
pub struct Key {
    id: String,
    material: Material,
}

enum Material {
    Hmac([u8; 32]),
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
}

impl Key {
    pub fn hs256() -> Self {
        Self::new(Material::Hmac(random()))
    }

    /// Takes about a second, so prefer another kind where the kind does not matter.
    pub fn rs256() -> Self {
        let pkcs8 = rsa::PrivateKey::new(&mut getrandom::SysRng, 2048).unwrap().to_pkcs8_der().unwrap();
        Self::new(Material::Rsa(RsaKeyPair::from_pkcs8(pkcs8.as_bytes()).unwrap()))
    }

    pub fn es256() -> Self {
        let (algorithm, rng) = (&signature::ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(algorithm, &rng).unwrap();
        Self::new(Material::Ecdsa(EcdsaKeyPair::from_pkcs8(algorithm, pkcs8.as_ref(), &rng).unwrap()))
    }

    pub fn eddsa() -> Self {
        Self::new(Material::Ed25519(Ed25519KeyPair::from_seed_unchecked(&random::<32>()).unwrap()))
    }

    fn new(material: Material) -> Self {
        Self { id: encode(random::<6>()), material }
    }

    /// A token with these claims. It expires in a day unless they hold `exp`.
    pub fn sign(&self, mut claims: Value) -> String {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        claims.as_object_mut().expect("claims are an object").entry("exp").or_insert(json!(now + 86_400));
        let header = json!({"typ": "JWT", "alg": self.algorithm(), "kid": self.id});
        let message = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
        let (bytes, rng) = (message.as_bytes(), SystemRandom::new());
        let signature = match &self.material {
            Material::Hmac(secret) => encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), bytes)),
            Material::Rsa(key) => {
                let mut signature = vec![0; key.public().modulus_len()];
                key.sign(&signature::RSA_PKCS1_SHA256, &rng, bytes, &mut signature).unwrap();
                encode(signature)
            }
            Material::Ecdsa(key) => encode(key.sign(&rng, bytes).unwrap()),
            Material::Ed25519(key) => encode(key.sign(bytes)),
        };
        format!("{message}.{signature}")
    }

    /// What a verifier needs, as a single JWK.
    pub fn jwk(&self) -> Value {
        let mut jwk = match &self.material {
            Material::Hmac(secret) => json!({"kty": "oct", "k": encode(secret)}),
            Material::Rsa(key) => {
                let RsaPublicKeyComponents::<Vec<u8>> { n, e } = key.public().into();
                json!({"kty": "RSA", "n": encode(n), "e": encode(e)})
            }
            Material::Ecdsa(key) => {
                let (x, y) = key.public_key().as_ref()[1..].split_at(32);
                json!({"kty": "EC", "crv": "P-256", "x": encode(x), "y": encode(y)})
            }
            Material::Ed25519(key) => json!({"kty": "OKP", "crv": "Ed25519", "x": encode(key.public_key())}),
        };
        jwk["kid"] = json!(self.id);
        jwk["alg"] = json!(self.algorithm());
        jwk
    }

    fn algorithm(&self) -> &'static str {
        match self.material {
            Material::Hmac(_) => "HS256",
            Material::Rsa(_) => "RS256",
            Material::Ecdsa(_) => "ES256",
            Material::Ed25519(_) => "EdDSA",
        }
    }
}

/// The key set of these keys, as one line of JSON.
pub fn jwks<'a>(keys: impl IntoIterator<Item = &'a Key>) -> String {
    json!({"keys": keys.into_iter().map(Key::jwk).collect::<Vec<_>>()}).to_string()
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).unwrap();
    bytes
}
