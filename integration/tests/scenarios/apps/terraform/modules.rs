//! Each module's own `terraform test`.

use sandbox::{Result, Scenario};

use super::{Providers, Root};

async fn passes_its_tests(module: &str) -> Result<()> {
    let scenario = Scenario::new("tf-test").await?;
    let root = Root::new(&scenario, module).await?;
    let root = root.with_aws(Providers::Newest, &scenario.aws.url()).await?;
    root.init().await?;
    let tests = root.terraform(&["test"])?.succeed().await?;
    assert!(!tests.stdout.contains("Success! 0 passed"), "{}", tests.stdout);
    Ok(())
}

#[tokio::test]
async fn wait_passes_its_tests() -> Result<()> {
    passes_its_tests("wait").await
}

#[tokio::test]
async fn function_passes_its_tests() -> Result<()> {
    passes_its_tests("function").await
}
