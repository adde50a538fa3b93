{{- $name := include "dashboard.name" . }}
{{- range $role := list "web" "controller" }}
{{- $own := get $.Values $role }}
{{- $web := eq $role "web" }}
{{- $sqlite := and $web (not $.Values.database.existingSecret) }}
{{- $writers := and $web ($.Values.writers | default dict).enabled }}
{{- $selector := set (include "dashboard.selector" $ | fromYaml) "app.kubernetes.io/component" $role }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "dashboard.metadata" (list $ $role) | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    {{- if $sqlite }}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge dict $selector $own.podLabels | toYaml | nindent 8 }}
      {{- /* The file of rules comes from this annotation, so a change to them replaces the pods. */}}
      {{- $rules := ternary (dict "greetings-dashboard/health-rules" (toYaml $.Values.healthRules)) dict (and $web (not (empty $.Values.healthRules))) }}
      {{- with merge $rules $own.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}-{{ $role }}
      # A Service named "dashboard" would otherwise add variables that look like settings.
      enableServiceLinks: false
      {{- if $web }}
      # Up to 5 s for the ingress, 20 s for requests in flight, and then a few for storing history.
      terminationGracePeriodSeconds: 40
      {{- end }}
      securityContext:
        {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $own $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with $own.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- toYaml $selector | nindent 14 }}
        {{- end }}
      containers:
        - name: {{ $role }}
          image: {{ include "dashboard.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [greetings-dashboard]
          args: [serve, --role, {{ $role }}, --bind, "{{ $.Values.bindAddress }}:8000"]
          env:
            {{- include "dashboard.env" (list $ $role) | nindent 12 }}
          ports:
            - {name: http, containerPort: 8000}
            {{- if $.Values.metrics.enabled }}
            - {name: metrics, containerPort: 9090}
            {{- end }}
            {{- if $writers }}
            - {name: writers, containerPort: 10250}
            {{- end }}
          {{- range $probe, $path := dict "startup" "/healthz" "liveness" "/healthz" "readiness" "/readyz" }}
          {{ $probe }}Probe:
            httpGet: {path: {{ $path }}, port: http}
            {{- with get $.Values.probes $probe }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          {{- if and $web (not $sqlite) }}
          # The ingress needs a moment to stop sending requests to a pod that is going.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $web }}
            - {name: data, mountPath: /data}
            {{- if $.Values.clusters.contexts }}
            # The image's ~/.kube. With KUBECONFIG, the first cluster would no longer be the pod's own.
            - {name: kubeconfig, mountPath: /tmp/.kube, readOnly: true}
            {{- end }}
            {{- if $.Values.healthRules }}
            - {name: health-rules, mountPath: /etc/health, readOnly: true}
            {{- end }}
            {{- if $writers }}
            - {name: writers, mountPath: /etc/writers, readOnly: true}
            {{- end }}
            {{- if $.Values.privateCA.configMap }}
            - {name: private-ca, mountPath: /etc/private-ca, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $web }}
        - name: data
          {{- if and $sqlite $.Values.persistence.enabled }}
          persistentVolumeClaim:
            claimName: {{ $.Values.persistence.existingClaim | default (printf "%s-data" $name) | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- if $.Values.clusters.contexts }}
        - name: kubeconfig
          secret: {secretName: {{ quote $.Values.clusters.existingSecret }}}
        {{- end }}
        {{- if $.Values.healthRules }}
        - name: health-rules
          downwardAPI:
            items:
              - path: rules.yaml
                fieldRef: {fieldPath: "metadata.annotations['greetings-dashboard/health-rules']"}
        {{- end }}
        {{- if $writers }}
        - name: writers
          secret: {secretName: {{ $name }}-writers}
        {{- end }}
        {{- if $.Values.privateCA.configMap }}
        - name: private-ca
          configMap:
            name: {{ quote $.Values.privateCA.configMap }}
            items:
              - {key: {{ quote $.Values.privateCA.key }}, path: ca.crt}
        {{- end }}
        {{- end }}
{{- if $.Values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "dashboard.metadata" (list $ $role) | nindent 2 }}
spec:
  # One pod may always go, even the only one, and so may any that is broken.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
{{- end }}
{{- end }}
