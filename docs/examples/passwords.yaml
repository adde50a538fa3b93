apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: passwords.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Password, plural: passwords}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              default: {}
              properties:
                length: {type: integer, minimum: 8, maximum: 256, default: 24}
            status:
              type: object
              properties:
                ready: {type: boolean}
                observedGeneration: {type: integer}
