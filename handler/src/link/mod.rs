//! Finds the cluster and keeps the gate's way into it open, through rotated CAs and expired tokens.

mod eks;
mod kubeconfig;

use std::rc::Rc;

pub use eks::EksLink;
pub use kubeconfig::KubeconfigLink;

use crate::aws::Eks;
use crate::cluster::View;
use crate::model::Finding;
use crate::rules::eks::Description;

pub enum Link {
    Eks(EksLink),
    /// The kubeconfig gives the way in; EKS, if it is named too, gives associations.
    Kubeconfig(Box<KubeconfigLink>, Option<EksLink>),
}

/// Everything that a check may look at during one round.
pub struct Scene {
    pub view: View,
    pub eks: Option<(Rc<Eks>, Rc<Description>)>,
}

impl Scene {
    /// The work asked for since the last call, counted in requests to the API server.
    pub fn take_load(&self) -> u32 {
        // EKS's quota is far smaller than an API server's, and the whole account shares it.
        const LOOKUP: u32 = 4;
        self.view.api.pace.take_load()
            + self.eks.as_ref().map_or(0, |(eks, _)| eks.take_lookups() * LOOKUP)
    }
}

impl Link {
    pub async fn scene(&self) -> Result<Scene, Finding> {
        let (api, eks) = match self {
            Self::Eks(eks) => (eks.api().await?, Some(eks)),
            Self::Kubeconfig(kubeconfig, eks) => (kubeconfig.api().await?, eks.as_ref()),
        };
        let eks = match eks {
            Some(link) => Some((Rc::clone(&link.eks), link.description().await?)),
            None => None,
        };
        Ok(Scene { view: View::new(api), eks })
    }

    /// Learns from a finding that the way in may have changed, and adds what it knows of the cause.
    pub async fn consider(&self, finding: Finding) -> Finding {
        match self {
            Self::Eks(eks) => eks.consider(finding).await,
            Self::Kubeconfig(kubeconfig, _) => kubeconfig.consider(finding),
        }
    }
}
