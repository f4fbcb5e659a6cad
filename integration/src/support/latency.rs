//! A connection with the round trip of a real network.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
use tokio::net::TcpStream;
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{Instant, sleep_until};

/// Joins the two, and holds back what the client sends for `delay`, without limiting its rate.
pub async fn join(
    client: &mut TcpStream,
    server: &mut TcpStream,
    delay: Duration,
) -> io::Result<()> {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let (queue, mut due) = unbounded_channel();
    let receive = async move {
        loop {
            let mut chunk = Vec::with_capacity(64 * 1024);
            if from_client.read_buf(&mut chunk).await? == 0
                || queue.send((Instant::now() + delay, chunk)).is_err()
            {
                return Ok(());
            }
        }
    };
    let deliver = async {
        while let Some((moment, chunk)) = due.recv().await {
            sleep_until(moment).await;
            to_server.write_all(&chunk).await?;
        }
        to_server.shutdown().await
    };
    let answer = async {
        copy(&mut from_server, &mut to_client).await?;
        to_client.shutdown().await
    };
    tokio::try_join!(receive, deliver, answer).map(drop)
}
