# Source: argoproj/argo-workflows, pkg/apis/workflow/v1alpha1/workflow_phase.go and cron_workflow_types.go.
# A failed node may be retried or allowed to fail, so only the workflow's own phase counts.
- apiVersion: argoproj.io/v1alpha1
  kind: Workflow
  failed: status.?phase.orValue('') in ['Failed', 'Error']
  current: status.?phase.orValue('') == 'Succeeded'
  message: "'The workflow is in the phase ' + status.?phase.orValue('Pending') + '. ' + status.?message.orValue('')"
# It has conditions only when something is wrong.
- apiVersion: argoproj.io/v1alpha1
  kind: CronWorkflow
  failed: status.?conditions.orValue([]).exists(c, c.type.endsWith('Error') && c.status == 'True')
  current: "true"
  message: >-
    status.?conditions.orValue([]).filter(c, c.type.endsWith('Error') && c.status == 'True')[?0].message
    .orValue('It submits its workflows without an error.')
