//! Keeps `/metrics` short on the tests' control planes.
//!
//! An API server never forgets a series, so the page grows with every scenario's CRDs, webhooks and policies. Left
//! alone, rendering it is the costliest thing that the tests ask for. These are its longest parts that the gate never reads.

/// No gauge that the server deletes a series from may stand here: it would then crash.
const DISABLED: &[&str] = &[
    "apiserver_cache_list_fetched_objects_total",
    "apiserver_cache_list_returned_objects_total",
    "apiserver_cache_list_total",
    "apiserver_conversion_webhook_duration_seconds",
    "apiserver_crd_conversion_webhook_duration_seconds",
    "apiserver_flowcontrol_demand_seats",
    "apiserver_flowcontrol_priority_level_request_utilization",
    "apiserver_flowcontrol_priority_level_seat_utilization",
    "apiserver_flowcontrol_read_vs_write_current_requests",
    "apiserver_flowcontrol_request_execution_seconds",
    "apiserver_flowcontrol_work_estimated_seats",
    "apiserver_longrunning_requests",
    "apiserver_request_body_size_bytes",
    "apiserver_request_duration_seconds",
    "apiserver_request_filter_duration_seconds",
    "apiserver_request_sli_duration_seconds",
    "apiserver_request_timestamp_comparison_time",
    "apiserver_request_total",
    "apiserver_response_sizes",
    "apiserver_selfrequest_total",
    "apiserver_storage_events_received_total",
    "apiserver_storage_list_evaluated_objects_total",
    "apiserver_storage_list_fetched_objects_total",
    "apiserver_storage_list_returned_objects_total",
    "apiserver_storage_list_total",
    "apiserver_watch_cache_events_dispatched_total",
    "apiserver_watch_cache_events_received_total",
    "apiserver_watch_cache_initializations_total",
    "apiserver_watch_cache_read_wait_seconds",
    "apiserver_watch_cache_resource_version",
    "apiserver_watch_events_sizes",
    "apiserver_watch_events_total",
    "authentication_duration_seconds",
    "authorization_duration_seconds",
    "etcd_request_duration_seconds",
    "etcd_requests_total",
    "field_validation_request_duration_seconds",
    "kubernetes_feature_enabled",
    "watch_cache_capacity",
];

/// These are registered before flags are read, so they cannot be disabled. Each loses the label that makes it grow.
const MERGED: &[(&str, &str)] = &[
    ("apiextensions_openapi_v2_regeneration_count", "crd"),
    ("apiextensions_openapi_v3_regeneration_count", "crd"),
    ("apiextensions_openapi_v3_regeneration_count", "group"),
    ("apiserver_admission_controller_admission_duration_seconds", "name"),
    ("apiserver_admission_match_condition_evaluation_seconds", "name"),
    ("apiserver_admission_webhook_admission_duration_seconds", "name"),
    ("rest_client_request_duration_seconds", "host"),
    ("rest_client_request_size_bytes", "host"),
    ("rest_client_requests_total", "host"),
    ("rest_client_response_size_bytes", "host"),
    ("workqueue_queue_duration_seconds", "name"),
    ("workqueue_work_duration_seconds", "name"),
];

/// The labels are not given as a manifest, with which Kubernetes 1.30 hangs as it starts.
pub(super) fn flags() -> String {
    let merged = MERGED
        .iter()
        .map(|(metric, label)| format!(" --allow-metric-labels={metric},{label}=none"));
    format!(" --disabled-metrics={}{}", DISABLED.join(","), String::from_iter(merged))
}
