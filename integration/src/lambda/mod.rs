//! A Lambda function: the real `bootstrap`, fed through the Runtime API.

mod cpu_limit;
mod instance;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tokio::sync::watch;

use self::instance::Instance;
use crate::Aws;
use crate::support::background::Task;
use crate::support::log::Log;
use crate::support::programs::built;
use crate::support::shared::{Shared, serial};
use crate::support::wait::in_time;

/// The name that a failure's Reason should give.
pub const LOG_STREAM: &str = "2026/01/01/[$LATEST]0123456789abcdef0123456789abcdef";

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Returned(Value),
    /// `{"errorType", "errorMessage"}`.
    FunctionError(Value),
    /// The deadline passed, and the instance was killed.
    TimedOut,
    /// The process ended, or never started.
    Crashed(String),
}

#[derive(Clone)]
pub struct Invocation {
    pub payload: Value,
    outcome: watch::Sender<Option<Outcome>>,
}

impl Invocation {
    /// `None` while it runs.
    pub fn outcome_now(&self) -> Option<Outcome> {
        self.outcome.borrow().clone()
    }

    pub async fn outcome(&self) -> Result<Outcome> {
        in_time("the invocation to end", self.finished()).await
    }

    pub(crate) async fn finished(&self) -> Outcome {
        let _ = self.outcome.subscribe().wait_for(Option::is_some).await;
        self.outcome_now().unwrap_or(Outcome::TimedOut)
    }
}

/// What a function is deployed with.
#[derive(Clone)]
pub struct LambdaBuilder<'a> {
    aws: &'a Aws,
    name: String,
    program: Option<PathBuf>,
    arguments: Vec<String>,
    env: BTreeMap<String, String>,
    timeout: Duration,
    cpu_share: Option<f64>,
}

impl<'a> LambdaBuilder<'a> {
    pub(crate) fn new(aws: &'a Aws) -> Self {
        let (name, env) = (format!("eks-gate-{}", serial()), aws.env().into_iter().collect());
        Self {
            aws,
            name,
            program: None,
            arguments: Vec::new(),
            env,
            timeout: Duration::from_secs(900),
            cpu_share: None,
        }
    }

    pub fn name(mut self, name: &str) -> Self {
        self.name = name.to_owned();
        self
    }

    /// Runs this instead of the `bootstrap` that cargo built.
    pub fn program(mut self, program: impl Into<PathBuf>, arguments: &[&str]) -> Self {
        (self.program, self.arguments) =
            (Some(program.into()), arguments.iter().map(ToString::to_string).collect());
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    /// The execution role, in place of [`Aws::function_role`].
    pub fn role(self, role: &str) -> Self {
        let session = self.aws.credentials(role, None);
        self.env("AWS_ACCESS_KEY_ID", session.access_key_id)
            .env("AWS_SECRET_ACCESS_KEY", session.secret_access_key)
            .env("AWS_SESSION_TOKEN", session.session_token)
    }

    /// Each invocation's deadline: 15 minutes unless set.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Holds each instance to this share of one core.
    pub fn cpu_share(mut self, share: f64) -> Self {
        self.cpu_share = Some(share);
        self
    }

    pub fn deploy(self) -> Result<Lambda> {
        let Self { aws, name, program, arguments, mut env, timeout, cpu_share } = self;
        for (variable, value) in [
            ("AWS_LAMBDA_FUNCTION_NAME", name.as_str()),
            ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128"),
            ("AWS_LAMBDA_LOG_GROUP_NAME", &format!("/aws/lambda/{name}")),
            ("AWS_LAMBDA_LOG_STREAM_NAME", LOG_STREAM),
        ] {
            env.entry(variable.to_owned()).or_insert_with(|| value.to_owned());
        }
        let arn = aws.arn("lambda", &format!("function:{name}"));
        let program = program.map_or_else(|| built("bootstrap"), Ok)?;
        let settings = Arc::new(Settings {
            name,
            arn,
            program,
            arguments,
            env,
            timeout,
            cpu_share,
            log: Log::default(),
        });
        let lambda = Lambda(Arc::new(Function {
            settings,
            idle: Shared::default(),
            invocations: Shared::default(),
        }));
        aws.register(&lambda);
        Ok(lambda)
    }
}

struct Settings {
    name: String,
    arn: String,
    program: PathBuf,
    arguments: Vec<String>,
    env: BTreeMap<String, String>,
    timeout: Duration,
    cpu_share: Option<f64>,
    log: Log,
}

struct Function {
    settings: Arc<Settings>,
    idle: Shared<Vec<Instance>>,
    invocations: Shared<Vec<(Invocation, Task)>>,
}

/// A deployed function. Its processes end when the last clone is dropped.
#[derive(Clone)]
pub struct Lambda(Arc<Function>);

pub(crate) struct WeakLambda(Weak<Function>);

impl WeakLambda {
    pub fn upgrade(&self) -> Option<Lambda> {
        self.0.upgrade().map(Lambda)
    }
}

impl Lambda {
    pub fn name(&self) -> &str {
        &self.0.settings.name
    }

    pub fn arn(&self) -> &str {
        &self.0.settings.arn
    }

    /// The stdout and stderr of all its instances.
    pub fn log(&self) -> &Log {
        &self.0.settings.log
    }

    /// Gives `payload` to a warm instance, or to a new one if all are busy. A failed invocation is not retried.
    pub fn invoke(&self, payload: Value) -> Invocation {
        let invocation = Invocation { payload, outcome: watch::Sender::default() };
        let (settings, idle, theirs) =
            (self.0.settings.clone(), self.0.idle.clone(), invocation.clone());
        let task = Task::spawn(async move {
            let warm = idle.lock().pop();
            let outcome = match warm.map_or_else(|| Instance::start(&settings), Ok) {
                Err(error) => Outcome::Crashed(format!("{error:#}")),
                Ok(mut instance) => {
                    let outcome = instance.run(&settings, &theirs.payload).await;
                    if matches!(outcome, Outcome::Returned(_) | Outcome::FunctionError(_)) {
                        idle.lock().push(instance);
                    }
                    outcome
                }
            };
            theirs.outcome.send_replace(Some(outcome));
        });
        self.0.invocations.lock().push((invocation.clone(), task));
        invocation
    }

    /// Every invocation so far, those that came through the Invoke API too.
    pub fn invocations(&self) -> Vec<Invocation> {
        self.0.invocations.lock().iter().map(|(invocation, _)| invocation.clone()).collect()
    }

    /// Waits until no invocation is running.
    pub async fn idle(&self) -> Result<()> {
        while let Some(running) =
            self.invocations().into_iter().find(|it| it.outcome_now().is_none())
        {
            running.outcome().await?;
        }
        Ok(())
    }

    /// The process ids of the instances that wait for an event.
    pub fn warm_instances(&self) -> Vec<u32> {
        self.0.idle.lock().iter().filter_map(Instance::id).collect()
    }

    pub(crate) fn downgrade(&self) -> WeakLambda {
        WeakLambda(Arc::downgrade(&self.0))
    }
}
