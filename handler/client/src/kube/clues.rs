//! Pods and events. They only explain a finding, so what cannot be read says nothing.

use std::rc::Rc;

use k8s_openapi::api::core::v1::{Event, Pod};
use kube::Resource;

use super::path::Path;
use super::reader::Reader;
use super::request::Form;
use super::sharing::{MOST_PARTS, USUAL};
use super::source::Upkeep;
use super::watch::{Object, Objects, Selection};
use model::rules::pods::UnreadyPod;
use model::rules::stuck::Warning;

const SAMPLE_SIZE: usize = 20;

impl Reader {
    /// Of a workload that wants `size` Pods, if that is known. A sample is read only if it would hold them all.
    pub async fn unready_pods(
        &self,
        namespace: &str,
        labels: &str,
        size: usize,
    ) -> Vec<UnreadyPod> {
        let (selection, summarize) =
            (Selection::Labels(labels.to_owned()), |pod: Pod| UnreadyPod::of(&pod).map(Box::new));
        let pods = self.clues(namespace, selection, size < SAMPLE_SIZE, summarize).await;
        pods.iter().filter_map(|pod| pod.as_deref().cloned()).collect()
    }

    pub async fn latest_warning(&self, namespace: &str, uid: &str) -> Option<Rc<Warning>> {
        let selection = Selection::Fields(format!("involvedObject.uid={uid},type=Warning"));
        let warnings = self.clues::<Event, _>(namespace, selection, true, Warning::from).await;
        warnings.into_iter().filter(|warning| !warning.is_superseded()).max()
    }

    /// The first few selections are watched, and the rest are sampled.
    async fn clues<K, T>(
        &self,
        namespace: &str,
        selection: Selection,
        may_sample: bool,
        summarize: fn(K) -> T,
    ) -> Vec<Rc<T>>
    where
        K: Object + Resource<DynamicType = ()>,
        T: PartialEq + 'static,
    {
        let path = selection.apply_to(Path::collection("v1", Some(namespace), &K::plural(&())));
        let key = path.to_string();
        if !may_sample
            || self.cache.has::<(K, T)>(&key)
            || self.cache.count_part::<(K, T)>("", &key) <= MOST_PARTS
        {
            let source = self
                .cache
                .source::<(K, T)>(&key, || USUAL.source(Some(namespace), selection, summarize));
            let all = self.read_if_allowed::<Objects<T>>(source).await.and_then(Result::ok);
            return all.map(|all| all.under("")).unwrap_or_default();
        }
        let sampled = self.fetched(&key, Upkeep::LookedUp, move |api| {
            let path = path.clone();
            async move {
                let some = api.any_server.list::<K>(&path, Form::Whole, Some(SAMPLE_SIZE)).await;
                Ok(Vec::from_iter(some.into_iter().flatten().map(summarize).map(Rc::new)))
            }
        });
        sampled.await.map(|sample| sample.to_vec()).unwrap_or_default()
    }
}
