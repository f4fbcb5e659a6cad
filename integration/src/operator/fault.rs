//! The ten ways in which an installed operator is not yet usable.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WebhookFault {
    /// The Service has no ready endpoint.
    NoEndpoints,
    /// The CA bundle has not been injected.
    CaMissing,
    /// An upgrade replaced the CA, and the bundle is another's.
    CaMismatch,
    /// The Pod is ready, but does not listen.
    NotListening,
    /// A security group drops the port.
    PortBlocked,
    /// On Fargate, the kubelet answers on 10250.
    KubeletPort,
    /// The last API server cannot get through.
    OneReplicaRefused,
    /// An old Pod is still counted. Calls succeed.
    RolloutUnfinished,
    /// The CRD has the wrong CA for its conversion webhook.
    ConversionDown,
    /// The webhook is down and its policy is `Ignore`. Objects are admitted unseen.
    FailsOpen,
}

impl WebhookFault {
    pub const ALL: [Self; 10] = [
        Self::NoEndpoints,
        Self::CaMissing,
        Self::CaMismatch,
        Self::NotListening,
        Self::PortBlocked,
        Self::KubeletPort,
        Self::OneReplicaRefused,
        Self::RolloutUnfinished,
        Self::ConversionDown,
        Self::FailsOpen,
    ];

    /// Words from the API server's refusal of an apply, for the faults that cause one.
    pub fn symptom(self) -> Option<&'static str> {
        match self {
            Self::NoEndpoints => Some("no endpoints available for service"),
            Self::CaMissing | Self::CaMismatch => {
                Some("x509: certificate signed by unknown authority")
            }
            Self::NotListening | Self::OneReplicaRefused => Some("connection refused"),
            Self::PortBlocked => Some("deadline exceeded"),
            Self::KubeletPort => Some("x509: certificate is valid for"),
            Self::ConversionDown => Some("conversion webhook for"),
            Self::RolloutUnfinished | Self::FailsOpen => None,
        }
    }
}
