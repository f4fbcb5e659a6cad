//! A Helm repository on loopback.

use std::collections::HashMap;

use anyhow::Result;
use axum::response::IntoResponse;
use http::StatusCode;
use serde_json::{Value, json};

use crate::Command;
use crate::support::process::Scratch;
use crate::support::server::{Request, Server};

pub struct ChartRepository(Server);

impl ChartRepository {
    /// Each chart is a name, a version and its one template. All have these default `values`.
    pub async fn start(charts: &[(&str, &str, &str)], values: &Value) -> Result<Self> {
        let (mut files, mut entries) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for &(name, version, template) in charts {
            let (folder, archive) = (Scratch::new()?, format!("{name}-{version}.tgz"));
            let mut chart = json!({"apiVersion": "v2", "name": name, "version": version});
            std::fs::create_dir_all(folder.path().join(name).join("templates"))?;
            folder.write(&format!("{name}/Chart.yaml"), chart.to_string())?;
            folder.write(&format!("{name}/values.yaml"), values.to_string())?;
            folder.write(&format!("{name}/templates/all.yaml"), template)?;
            let tar = Command::new("tar").args(["-czf", &archive, name]);
            tar.current_dir(folder.path()).succeed().await?;
            files.insert(format!("/{archive}"), std::fs::read(folder.path().join(&archive))?);
            chart["urls"] = json!([archive]);
            entries.entry(name).or_default().push(chart);
        }
        let index = json!({"apiVersion": "v1", "entries": entries});
        files.insert("/index.yaml".to_owned(), index.to_string().into());
        let serve = move |request: Request| {
            let file = files.get(request.uri().path()).cloned();
            std::future::ready(file.ok_or(StatusCode::NOT_FOUND).into_response())
        };
        Server::http(None, serve).map(Self)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.0.address())
    }
}
