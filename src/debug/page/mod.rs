//! The page at the debug address's root: plain files, served as they are written, that read the debug routes.

use axum::{Router, http::header, routing::get};

/// The browser loads nothing from elsewhere, and refuses to parse any string as markup.
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 19] = [
    ("/", "text/html; charset=utf-8", include_str!("index.html")),
    ("/page/icon.svg", "image/svg+xml", include_str!("icon.svg")),
    ("/page/style.css", "text/css; charset=utf-8", include_str!("style.css")),
    ("/page/main.js", SCRIPT, include_str!("main.js")),
    ("/page/address.js", SCRIPT, include_str!("address.js")),
    ("/page/server.js", SCRIPT, include_str!("server.js")),
    ("/page/dom.js", SCRIPT, include_str!("dom.js")),
    ("/page/listing.js", SCRIPT, include_str!("listing.js")),
    ("/page/parts.js", SCRIPT, include_str!("parts.js")),
    ("/page/graph.js", SCRIPT, include_str!("graph.js")),
    ("/page/drawing.js", SCRIPT, include_str!("drawing.js")),
    ("/page/details.js", SCRIPT, include_str!("details.js")),
    ("/page/routes.js", SCRIPT, include_str!("routes.js")),
    ("/page/problems.js", SCRIPT, include_str!("problems.js")),
    ("/page/proxies.js", SCRIPT, include_str!("proxies.js")),
    ("/page/rollouts.js", SCRIPT, include_str!("rollouts.js")),
    ("/page/changes.js", SCRIPT, include_str!("changes.js")),
    ("/page/resources.js", SCRIPT, include_str!("resources.js")),
    ("/page/explain.js", SCRIPT, include_str!("explain.js")),
];

pub fn router() -> Router {
    FILES.into_iter().fold(Router::new(), |router, (path, content_type, text)| {
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get((headers, text)))
    })
}
