//! What the patterns of schemas ask for, in words.

const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const HEADER_VALUE: &str = r"^[!-~]+([\t ]?[!-~]+)*$";

/// Why a pattern refuses this text, and what to do. The text is not quoted, since it may be a secret.
pub fn refusal(pattern: &str, text: &str) -> (String, Option<&'static str>) {
    let demand = words(pattern).map_or_else(|| format!("must match {pattern}"), |words| format!("must be {words}"));
    let is_blank = |c: char| c == ' ' || c == '\t';
    if text.ends_with('\n') {
        let remedy = "a YAML block that starts with `>` or `|` ends in one; start it with `>-`";
        ("ends in a line break".into(), Some(remedy))
    } else if text.contains('\n') {
        ("holds a line break".into(), Some("write it on one line, or as a `>-` block with all lines indented alike"))
    } else if text.starts_with(is_blank) || text.ends_with(is_blank) {
        ("starts or ends with a space".into(), Some("remove that space"))
    } else if pattern == HEADER_VALUE && text.split(is_blank).any(str::is_empty) {
        ("has two spaces or tabs in a row".into(), Some("Gateway API allows only one; remove the other"))
    } else if !text.is_ascii() {
        (demand, Some("it has a character that is not ASCII, such as an accent, a curly quote or a no-break space"))
    } else {
        (demand, None)
    }
}

/// The message of a CEL rule, with words in place of the pattern that it quotes as `(matching PATTERN)`.
pub fn reworded(message: &str) -> String {
    let reword = || {
        let (before, rest) = message.split_once("(matching ")?;
        let (pattern, after) = rest.split_at(rest.rfind("$)")? + 1);
        Some(format!("{before}({}{after}", words(pattern)?))
    };
    reword().unwrap_or_else(|| message.into())
}

pub fn words(pattern: &str) -> Option<&'static str> {
    // `L` is a DNS label, and `D` a DNS name.
    Some(match pattern.replace(LABEL, "L").replace(r"L(\.L)*", "D").as_str() {
        "^L$" | "^(L)?$" => "lower-case letters, digits and `-`, with a letter or digit at each end",
        "^D$" | "^$|^D$" | r"^(L(\.|$))*$" => "lower-case letters, digits, `-` and `.`, as in a DNS name",
        r"^(\*\.)?D$" | r"^((\*\.)?D)?$" => "a lower-case DNS name without a port, which may start with `*.`",
        "^([0-9]{1,5}(h|m|s|ms)){1,4}$" => "a duration such as 500ms, 10s or 1h30m",
        "^[0-9]{1,10}(k|M|G|Ki|Mi|Gi)?$" => "a whole number of bytes such as 500, 64Ki or 10M",
        "^[0-9]{1,3}%$" => "a whole percentage such as 25%",
        "^([1-9][0-9]{0,5}|[1-9][0-9]?%|100%)$" => "a count such as 2, or a percentage from 1% to 100%",
        HEADER_VALUE => "visible ASCII characters, with single spaces between words",
        r"^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$" => "a name of letters, digits and `-`, without spaces, colons or brackets",
        "^[!-~]+$" => "visible ASCII characters, without spaces",
        "^[ -~]*$" => "visible ASCII characters and spaces",
        "^/[!-~]*$" => "a path that starts with `/`, in ASCII and without spaces",
        "^/[ -~]+$" => "an absolute file path in ASCII",
        "^(?:[-A-Za-z0-9/._~!$&'()*+,;=:@]|[%][0-9a-fA-F]{2})+$" => {
            "a URL's path without a query, with spaces and other special characters percent-encoded"
        }
        "^https?://" => "a URL that starts with https:// or http://",
        r"^(([^:/?#]+):)(//([^/?#]*))([^?#]*)(\?([^#]*))?(#(.*))?" => "a URI with a scheme, such as spiffe://a.test/b",
        r"(^\*$)|(^(http(s)?):\/\/(((\*\.)?([a-zA-Z0-9\-]+\.)*[a-zA-Z0-9-]+|\*)(:([0-9]{1,5}))?)$)" => {
            "`*`, or an origin such as https://*.example.com:8443, without a path or a final `/`"
        }
        "^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$" => "a kind such as Service: letters, digits and `-`, a letter first",
        "^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$" => {
            "letters, digits, `-`, `_` and `.`, with a letter or digit at each end"
        }
        "^(D/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$"
        | "^([A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$" => {
            "a name such as tier or example.com/tier, with at most 63 letters, digits, `-`, `_` and `.` after the `/`"
        }
        r"^D\/[A-Za-z0-9\/\-._~%!$&'()*+,;=:]+$" => "a domain and a path, such as chancery.dev/gateway-controller",
        r"^Hostname|IPAddress|NamedAddress|D\/[A-Za-z0-9\/\-._~%!$&'()*+,;=:]+$" => {
            "IPAddress, Hostname, or a domain and a path such as example.com/type"
        }
        "^(System|(D/([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]))$" => "System, or a name such as example.com/set",
        r"^[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?$|D\/[A-Za-z0-9]+$" => {
            "a protocol such as HTTP, HTTPS, TLS, TCP or UDP"
        }
        "^([A-Z]+|/[A-Za-z0-9_.]+/([A-Za-z0-9_]+|\\*))$" => {
            "an HTTP method in capitals such as GET, or a gRPC method such as /shop.Orders/Get or /shop.Orders/*"
        }
        r"^(?i)\.?[a-z_][a-z_0-9]*(\.[a-z_][a-z_0-9]*)*$" => "a gRPC service such as shop.Orders, without slashes",
        "^[A-Za-z_][A-Za-z_0-9]*$" => "letters, digits and `_`, without a digit first",
        "^[-._a-zA-Z0-9]+$" => "letters, digits, `-`, `_` and `.`",
        "^[a-z0-9_.-]+$" => "lower-case letters, digits, `-`, `_` and `.`",
        "^[A-Za-z0-9_.@-]+$" => "letters, digits, `-`, `_`, `.` and `@`",
        "^[a-zA-Z0-9_.:/-]+$" => "letters, digits, `-`, `_`, `.`, `:` and `/`",
        "^[a-zA-Z0-9_.:/-]+( [a-zA-Z0-9_.:/-]+)*$" => {
            "words of letters, digits, `-`, `_`, `.`, `:` and `/`, one space apart"
        }
        _ => return None,
    })
}
