//! Pods and events. They only explain a finding, so what cannot be read says nothing.

use std::rc::Rc;

use k8s_openapi::api::core::v1::{Event, Pod};
use kube::Resource;

use super::objects::{MOST_PARTS, USUAL, watched};
use super::path::Path;
use super::reader::Reader;
use super::request::Form;
use super::source::Upkeep;
use super::watch::{Object, Objects, Query, Selection};
use crate::rules::pods::UnreadyPod;
use crate::rules::stuck::Warning;

const SAMPLE_SIZE: usize = 20;

impl Reader {
    pub async fn unready_pods(&self, namespace: &str, labels: &str) -> Vec<UnreadyPod> {
        let selection = Selection::Labels(labels.to_owned());
        let pods =
            self.clues(namespace, selection, |pod: Pod| UnreadyPod::of(&pod).map(Box::new)).await;
        pods.iter().filter_map(|pod| pod.as_deref().cloned()).take(SAMPLE_SIZE).collect()
    }

    pub async fn latest_warning(&self, namespace: &str, uid: &str) -> Option<Rc<Warning>> {
        let selection = Selection::Fields(format!("involvedObject.uid={uid},type=Warning"));
        let warnings = self.clues::<Event, _>(namespace, selection, Warning::from).await;
        warnings.into_iter().filter(|warning| !warning.is_superseded()).max()
    }

    /// The first few selections are watched, and the rest are sampled.
    async fn clues<K, T>(
        &self,
        namespace: &str,
        selection: Selection,
        summarize: fn(K) -> T,
    ) -> Vec<Rc<T>>
    where
        K: Object + Resource<DynamicType = ()>,
        T: PartialEq + 'static,
    {
        let collection = Path::collection("v1", Some(namespace), &K::plural(&()));
        let path = selection.apply_to(collection.clone());
        let key = path.to_string();
        if self.cache.has::<(K, T)>(&key) || self.cache.count_part::<(K, T)>("", &key) <= MOST_PARTS
        {
            let (page_size, summarize) = (Some(USUAL.page_size), Box::new(summarize));
            let query = Query { collection, selection, page_size, indexed_by: None, summarize };
            let source = self.cache.source::<(K, T)>(&key, || watched(Upkeep::Watched, query));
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
