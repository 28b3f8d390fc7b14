//! Server functions for the inbox and notifications.

use std::sync::Arc;

use leptos::{
    prelude::*,
    server_fn::codec::{GetUrl, Json},
};

#[cfg(feature = "ssr")]
use super::request_context::authenticate;
use crate::model::{Done, Error, Inbox, NotificationId, NotificationList, Result, Versioned};

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "inbox", input = GetUrl, output = super::JsonResponse)]
pub async fn get_inbox(includes_unclaimed: bool, limit: u32) -> Result<Versioned<Inbox>, Error> {
    let (board, caller) = authenticate().await?;
    board.get_inbox(&caller, includes_unclaimed, limit).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "notifications", input = Json, output = super::JsonResponse)]
pub async fn get_notifications(limit: Option<u32>) -> Result<Versioned<Arc<NotificationList>>, Error> {
    let (board, caller) = authenticate().await?;
    board.list_latest_notifications(&caller, limit).await
}

/// Marks the notification `id` as read, or all of them if `id` is `None`.
#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "mark-read", input = Json, output = super::JsonResponse)]
pub async fn mark_read(id: Option<NotificationId>) -> Result<Done, Error> {
    let (board, caller) = authenticate().await?;
    board.mark_read(&caller, id).await
}
