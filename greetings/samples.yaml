# The demo's samples. Two of them fail for real: see the ConfigMap and the quota below.
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-b
---
apiVersion: v1
kind: Namespace
metadata:
  name: staging
---
# It holds the name that the Greeting `banner` needs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting-banner
  namespace: team-b
data:
  banner.html: <p>Written by hand, and not a Greeting's.</p>
---
# It leaves no room for the ConfigMap of the Greeting `preview`.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: no-config-maps
  namespace: staging
spec:
  hard:
    configmaps: "0"
---
apiVersion: k8s.test.io/v1alpha1
kind: Greeting
metadata:
  name: welcome
  namespace: team-a
  labels: {app: shop, language: en}
spec:
  message: Hi there!
---
apiVersion: k8s.test.io/v1alpha1
kind: Greeting
metadata:
  name: willkommen
  namespace: team-a
  labels: {app: shop, language: de}
spec:
  message: Schön, dass du da bist!
---
apiVersion: k8s.test.io/v1alpha1
kind: Greeting
metadata:
  name: bienvenue
  namespace: team-a
  labels: {app: shop, language: fr}
spec:
  message: Ravis de vous revoir !
---
apiVersion: k8s.test.io/v1alpha1
kind: Greeting
metadata:
  name: huanying
  namespace: team-a
  labels: {app: shop, language: zh}
spec:
  message: 欢迎光临
---
apiVersion: k8s.test.io/v1alpha1
kind: Greeting
metadata:
  name: checkout
  namespace: team-a
  labels: {app: shop, language: en}
spec:
  message: Thank you for your order 🎉
---
apiVersion: k8s.test.io/v1alpha1
kind: Greeting
metadata:
  name: hello-world
  namespace: team-a
  labels: {app: docs, language: en}
spec: {}
---
apiVersion: k8s.test.io/v1alpha1
kind: Greeting
metadata:
  name: motd
  namespace: team-b
  labels: {app: portal, language: en}
spec:
  message: Deploys are frozen from Friday noon.
---
apiVersion: k8s.test.io/v1alpha1
kind: Greeting
metadata:
  name: maintenance
  namespace: team-b
  labels: {app: portal, language: en}
spec:
  message: |
    The portal is down on Sunday from 02:00 to 03:00 UTC.
    Open sessions are kept.
---
apiVersion: k8s.test.io/v1alpha1
kind: Greeting
metadata:
  name: goodbye
  namespace: team-b
  labels: {app: portal, language: en}
spec:
  message: See you soon.
---
apiVersion: k8s.test.io/v1alpha1
kind: Greeting
metadata:
  name: hola
  namespace: team-b
  labels: {app: portal, language: es}
spec:
  message: ¡Hola de nuevo!
---
apiVersion: k8s.test.io/v1alpha1
kind: Greeting
metadata:
  name: banner
  namespace: team-b
  labels: {app: portal, language: en}
spec:
  message: Free shipping all week.
---
apiVersion: k8s.test.io/v1alpha1
kind: Greeting
metadata:
  name: preview
  namespace: staging
  labels: {app: shop, language: en}
spec:
  message: You are looking at a preview build.
