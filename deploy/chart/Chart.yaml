apiVersion: v2
name: greetings-dashboard
description: A dashboard that says whether a change took effect, and the controller of Greetings.
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
