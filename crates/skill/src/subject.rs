//! The subject of a request: the end user for whom a caller acts. Two subjects are the same only if their texts are.

use crate::{Code, Name, Problem, Retry, limits};

/// A model reads these problems, and must not try to supply a subject.
const APPLICATIONS_FAULT: &str = "The application must pass the signed-in user's id as the subject. It is not an argument, so do not ask the user for it.";

/// A blank subject is refused, since it is what an application sends when it has lost track of its user.
pub fn check(subject: &str) -> Result<(), Problem> {
    let refuse = |code, why: &str| {
        Err(Problem::new(code, format!("The subject {why}."), APPLICATIONS_FAULT, Retry::SameId))
    };
    if subject.len() > limits::ID_BYTES {
        let why = format!("is {} bytes, over the limit of {}", subject.len(), limits::ID_BYTES);
        return refuse(Code::REQUEST_TOO_LARGE, &why);
    }
    if subject.trim().is_empty() {
        return refuse(Code::REQUEST_INVALID, "is blank");
    }
    // A guest's C library ends a variable at a NUL, and so would read another user's id.
    if subject.contains('\0') {
        return refuse(Code::REQUEST_INVALID, "holds a NUL character");
    }
    Ok(())
}

/// The problem of a call that lacks the subject that its skill needs.
pub fn missing(skill: &Name) -> Problem {
    let message = format!(
        "`{skill}` acts for an end user, and the application named none \
         (`subject` in the API, --subject, or the header Skillet-Subject)."
    );
    Problem::new(Code::SUBJECT_MISSING, message, APPLICATIONS_FAULT, Retry::SameId)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_is_any_text_within_the_limit_that_is_not_blank() {
        for subject in ["dana", " 李 四 ", "a/b?c=1\n{{ x }}", &"x".repeat(limits::ID_BYTES)] {
            assert_eq!(check(subject), Ok(()));
        }
        for subject in ["", " \t\r\n", "\u{3000}", "dana\0x"] {
            assert_eq!(check(subject).unwrap_err().code, Code::REQUEST_INVALID);
        }
        assert_eq!(check(&"x".repeat(limits::ID_BYTES + 1)).unwrap_err().code, Code::REQUEST_TOO_LARGE);
    }
}
