//! A short way to write Ingresses.

use serde_json::{Value, json};

use crate::manifest::{document, yaml};

/// A class of Chancery's on the Gateway `web`. `annotations` is a YAML mapping.
pub fn ingress_class(name: &str, annotations: &str) -> String {
    let parameters =
        yaml("{apiGroup: gateway.networking.k8s.io, kind: Gateway, name: web, namespace: default, scope: Namespace}");
    let metadata = json!({"name": name, "annotations": yaml(&format!("{{{annotations}}}"))});
    let spec = json!({"controller": "chancery.dev/ingress-controller", "parameters": parameters});
    document("IngressClass", name, json!({"metadata": metadata, "spec": spec}))
}

/// An Ingress of the class `web`, named `name` or `namespace/name`.
///
/// `annotations` is a YAML mapping in which ingress-nginx's need no prefix. Each path is `HOST/PATH TYPE SERVICE`, and
/// leads to the port 80. `spec` is the rest of its spec.
#[track_caller]
pub fn ingress(name: &str, annotations: &str, paths: &[&str], spec: &str) -> String {
    let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
    let annotation = |(key, value): (&String, &Value)| {
        let key = if key.contains('/') { key.clone() } else { format!("nginx.ingress.kubernetes.io/{key}") };
        (key, value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    let annotations: Value = yaml(&format!("{{{annotations}}}")).as_object().unwrap().iter().map(annotation).collect();
    let rule = |line: &&str| {
        let [url, path_type, service] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (host, path) = url.split_at(url.find('/').unwrap());
        let backend = json!({"service": {"name": service, "port": {"number": 80}}});
        json!({"host": host, "http": {"paths": [{"path": path, "pathType": path_type, "backend": backend}]}})
    };
    let mut spec = yaml(&format!("{{{spec}}}"));
    spec.as_object_mut().unwrap().entry("ingressClassName").or_insert("web".into());
    spec["rules"] = paths.iter().map(rule).collect();
    let metadata = json!({"namespace": namespace, "name": name, "annotations": annotations});
    format!(
        "{:#}",
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": spec})
    )
}
