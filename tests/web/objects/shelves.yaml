apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: shelves.a.test}
spec:
  group: a.test
  scope: Namespaced
  names: {plural: shelves, kind: Shelf}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      additionalPrinterColumns:
        - {name: Name, type: string, jsonPath: .spec.label}
        - {name: Health, type: string, jsonPath: .spec.wood}
        - {name: Namespace, type: string, jsonPath: .spec.room}
        - {name: Load, type: integer, jsonPath: .spec.books}
        - {name: Load%, type: integer, jsonPath: .spec.percent}
        - {name: Age, type: date, jsonPath: .spec.built, description: Since it was built.}
