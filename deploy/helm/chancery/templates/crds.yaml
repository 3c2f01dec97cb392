{{- /*
Helm never upgrades what is in a chart's crds/ folder, and an old schema drops a policy's new fields.
So the CRDs are templates, kept on uninstall because deleting one deletes its objects.
*/}}
{{- if .Values.crds.install }}
{{- range .Files.Get "crds.yaml" | splitList "\n---\n" }}
{{- with fromYaml . }}
---
{{ merge . (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
