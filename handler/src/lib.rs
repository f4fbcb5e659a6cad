//! Waits until the next step of an EKS deployment would succeed.
