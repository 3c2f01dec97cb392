//! Headless Chromium, driven over WebDriver.

use std::fs;
use std::net::Ipv4Addr;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use serde_json::{Value, json};

use crate::{Client, Process, Site, eventually, repository};

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// Chromium talks to its driver over a pipe, and so ends with it.
pub struct Browser {
    driver: Client,
    session: String,
    _process: Process,
}

impl Browser {
    /// Opens a page. The browser can reach no other host than the site, which has every name under `.test`.
    pub async fn open(site: &Site, url: &str) -> Self {
        let mut command = Command::new("chromedriver");
        let mut process = Process::spawn(command.arg("--port=0").env("TMPDIR", site.path("")), &site.path("driver"));
        let port = eventually("chromedriver names its port", async || {
            let said = process.stdout();
            Ok(said
                .split_once("successfully on port ")
                .context(said.clone())?
                .1
                .trim_end_matches(['.', '\n'])
                .parse()?)
        });
        let port: u16 = port.await;
        let driver = Client::new((Ipv4Addr::LOCALHOST, port).into());
        process.wait_until("chromedriver answers", async || driver.get("/status").send().await).await;

        let only_the_site = format!("--host-resolver-rules=MAP *.test {0}, MAP * ~NOTFOUND, EXCLUDE {0}", site.ip);
        let mut flags = vec!["--headless", "--remote-debugging-pipe", "--window-size=1280,860", &only_the_site];
        flags.extend(["--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--no-proxy-server"]);
        flags.extend(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}, "acceptInsecureCerts": true});
        let mut browser = Self { driver, session: String::new(), _process: process };
        let session = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}})).await.unwrap();
        browser.session = format!("/{}", session["sessionId"].as_str().unwrap());
        browser.visit(url).await;
        browser
    }

    pub async fn visit(&self, url: &str) {
        self.call("/url", json!({"url": url})).await.unwrap();
    }

    pub async fn back(&self) {
        self.call("/back", json!({})).await.unwrap();
    }

    /// Lays pages out as a phone of this width does.
    pub async fn as_phone(&self, width: u32) {
        let params = json!({"width": width, "height": 740, "deviceScaleFactor": 1, "mobile": true});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params});
        self.call("/goog/cdp/execute", command).await.unwrap();
    }

    /// Presses each key in turn, wherever the focus is. `\t` is Tab, and `\n` is Enter.
    pub async fn press(&self, keys: &str) {
        let keys = keys.replace('\t', "\u{E004}").replace('\n', "\u{E007}");
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Value>()});
        self.call("/actions", json!({"actions": [keyboard]})).await.unwrap();
    }

    /// The value of an expression in JavaScript.
    pub async fn eval(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return ({expression})"), "args": []})).await.unwrap()
    }

    /// Waits until an expression in JavaScript has this value.
    pub async fn until_eval(&self, expression: &str, expected: impl Into<Value>) {
        let expected = expected.into();
        eventually(&format!("{expression} is {expected}"), async || {
            let value = self.eval(expression).await;
            ensure!(value == expected, "it is {value}");
            Ok(())
        })
        .await
    }

    /// Types into the field of this name.
    pub async fn fill(&self, name: &str, text: &str) {
        self.act(&format!("//input[@name='{name}']"), "value", json!({"text": text})).await;
    }

    /// Those of the present page, as WebDriver describes them.
    pub async fn cookies(&self) -> Vec<Value> {
        let answer = self.driver.get(&format!("/session{}/cookie", self.session)).await.assert_status(200).json();
        answer["value"].as_array().unwrap().clone()
    }

    /// Clicks the first link or button that holds this text.
    pub async fn click(&self, text: &str) {
        self.act(&format!("//*[self::a or self::button or self::option][contains(., '{text}')]"), "click", json!({}))
            .await;
    }

    /// Types into the view's first field of this tag, in place of what it holds.
    pub async fn write(&self, tag: &str, text: &str) {
        const SELECT_ALL: &str = "\u{E009}a\u{E000}";
        self.act(&format!("//main//{tag}"), "value", json!({"text": format!("{SELECT_ALL}{text}")})).await;
    }

    /// Waits until what a CSS selector picks shows each of these texts.
    pub async fn until(&self, selector: &str, parts: &[&str]) {
        eventually(&format!("{selector} shows {parts:?}"), async || {
            let text = self.texts(selector).await.join("\n");
            ensure!(parts.iter().all(|part| text.contains(part)), "it shows:\n{text}");
            Ok(())
        })
        .await
    }

    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].map(one => one.innerText ?? '')";
        // A page may be leaving.
        let texts = eventually("the page answers", async || {
            self.call("/execute/sync", json!({"script": script, "args": [selector]})).await
        })
        .await;
        serde_json::from_value(texts).unwrap()
    }

    /// How far down the page each element that a CSS selector picks begins.
    pub async fn tops(&self, selector: &str) -> Vec<f64> {
        let script = "return [...document.querySelectorAll(arguments[0])].map(one => one.getBoundingClientRect().top)";
        let tops = self.call("/execute/sync", json!({"script": script, "args": [selector]})).await.unwrap();
        serde_json::from_value(tops).unwrap()
    }

    /// Exceptions, failed requests and violations of the content security policy, since the last call.
    pub async fn errors(&self) -> Value {
        self.call("/se/log", json!({"type": "browser"})).await.unwrap()
    }

    /// Writes `target/page/NAME.png`.
    pub async fn screenshot(&self, name: &str) {
        let answer = self.driver.get(&format!("/session{}/screenshot", self.session)).await.assert_status(200).json();
        let (folder, image) = (repository().join("target/page"), answer["value"].as_str().unwrap());
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{name}.png")), BASE64_STANDARD.decode(image).unwrap()).unwrap();
    }

    /// The page may redraw an element between finding it and using it.
    async fn act(&self, path: &str, action: &str, body: Value) {
        eventually(&format!("{path} takes a {action}"), async || {
            let found = self.call("/element", json!({"using": "xpath", "value": path})).await?;
            self.call(&format!("/element/{}/{action}", found[ELEMENT].as_str().unwrap()), body.clone()).await
        })
        .await;
    }

    async fn call(&self, route: &str, body: Value) -> Result<Value> {
        let request = self.driver.request("POST", &format!("/session{}{route}", self.session));
        Ok(request.body(body.to_string()).send().await?.with_status(200)?.json()["value"].take())
    }
}
