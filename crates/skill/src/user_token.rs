//! End users' tokens, which a caller passes for one call. A *credential* is the name under which a manifest asks for one.

use std::{collections::BTreeMap, sync::Arc};

use crate::{Code, Name, Problem, Retry, limits, text::size};

/// A shorter token could not be redacted, because it would match ordinary text.
const MIN_BYTES: usize = 4;

/// Tokens by the name of their credential.
pub type UserTokens = BTreeMap<Name, UserToken>;

/// A token that is safe in an HTTP header. It cannot be displayed or serialised.
#[derive(Clone, PartialEq, Eq, Hash, derive_more::Debug)]
#[debug("[hidden]")]
pub struct UserToken(Arc<str>);

impl UserToken {
    /// Ignores white space around the token. The error completes a sentence about the token, and does not quote it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let token = text.trim();
        if !(MIN_BYTES..=limits::CREDENTIAL_BYTES).contains(&token.len()) {
            return Err(format!(
                "must be {MIN_BYTES} bytes to {} long",
                size(limits::CREDENTIAL_BYTES as u64)
            ));
        }
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("must be one word of ASCII, with no `Bearer` before it".into());
        }
        Ok(Self(token.into()))
    }

    /// Reads the names and tokens of a request. An empty token counts as absent.
    pub fn parse_all(given: impl IntoIterator<Item = (String, String)>) -> Result<UserTokens, Problem> {
        let refuse = |code, message: String| {
            let fix = "Tell the user that the application has a fault. Do not ask for a token.";
            Problem::new(code, message, fix, Retry::SameId)
        };
        let mut tokens = UserTokens::new();
        for (name, token) in given.into_iter().filter(|(_, token)| !token.trim().is_empty()) {
            if tokens.len() == limits::CREDENTIALS {
                let message = format!("A call can have at most {} credentials.", limits::CREDENTIALS);
                return Err(refuse(Code::REQUEST_TOO_LARGE, message));
            }
            // The name is not quoted, because it may be a token in the wrong place.
            let name = Name::try_from(name).map_err(|_| {
                refuse(Code::REQUEST_INVALID, format!("A credential's name is not valid. {}", Name::RULE))
            })?;
            let is_too_large = token.trim().len() > limits::CREDENTIAL_BYTES;
            let code = if is_too_large { Code::REQUEST_TOO_LARGE } else { Code::REQUEST_INVALID };
            let token = Self::parse(&token)
                .map_err(|why| refuse(code, format!("The token for the credential `{name}` {why}.")))?;
            tokens.insert(name, token);
        }
        Ok(tokens)
    }

    /// The problem of a call that lacks a credential. A model reads it, and must not try to supply a token.
    pub fn missing(skill: &Name, credential: &Name) -> Problem {
        let message = format!(
            "`{skill}` acts for an end user, and the application passed no token for the credential `{credential}` \
             (`credentials` in the API, or --credential {credential}=@FILE)."
        );
        let fix = "Tell the user that they may have to sign in, in the application. Do not ask for a token, and do not \
                   put one in the arguments.";
        Problem::new(Code::CREDENTIAL_MISSING, message, fix, Retry::SameId)
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(name: &str, token: &str) -> Result<UserTokens, Problem> {
        UserToken::parse_all([(name.into(), token.into())])
    }

    #[test]
    fn a_token_is_trimmed_and_hidden_and_an_empty_one_is_absent() {
        let tokens = parse("user", " abc.def\r\n").unwrap();
        assert_eq!(tokens["user"].expose(), "abc.def");
        assert!(!format!("{tokens:?}").contains("abc"));
        assert!(parse("user", "\n").unwrap().is_empty());
    }

    #[test]
    fn a_refusal_quotes_neither_the_token_nor_a_name_that_may_be_one() {
        let longest = "xyz1".repeat(limits::CREDENTIAL_BYTES / 4);
        assert!(parse("user", &longest).is_ok());
        for (name, token, code) in [
            ("user", "xyz", Code::REQUEST_INVALID),
            ("user", "Bearer xyz1", Code::REQUEST_INVALID),
            ("user", "xyz1\r\nHost:other", Code::REQUEST_INVALID),
            ("user", "xyz1é", Code::REQUEST_INVALID),
            ("xyz1.ABC", "user", Code::REQUEST_INVALID),
            ("user", &format!("{longest}1"), Code::REQUEST_TOO_LARGE),
        ] {
            let problem = parse(name, token).unwrap_err();
            assert!(problem.code == code && !problem.to_string().contains("xyz"), "{problem}");
        }
    }

    #[test]
    fn the_number_of_credentials_is_limited() {
        let many = |count| UserToken::parse_all((0..count).map(|n| (format!("c{n}"), "token".into())));
        assert_eq!(many(limits::CREDENTIALS).unwrap().len(), limits::CREDENTIALS);
        assert_eq!(many(limits::CREDENTIALS + 1).unwrap_err().code, Code::REQUEST_TOO_LARGE);
    }
}
