//! Server functions for sessions, invites and embed tokens.

use std::sync::Arc;

use leptos::{
    prelude::*,
    server_fn::codec::{GetUrl, Json},
};

#[cfg(feature = "ssr")]
use super::request_context::{authenticate, get_anonymous_context, require_board, set_session_cookie};
use crate::model::{
    Error, ErrorCode, Invitation, NewAccount, ProjectId, Redemption, Result, TokenInfo, Versioned, Viewer,
};

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "sign-in", input = Json, output = super::JsonResponse)]
pub async fn sign_in(email: String, password: String) -> Result<(), Error> {
    let (board, client_address) = get_anonymous_context()?;
    set_session_cookie(&board, Some(board.sign_in(&email, &password, client_address).await?))
}

/// Exchanges a sign-in link or a ticket for a session. A link replaces another user's session only if `may_switch` is
/// `true`.
#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "redeem", input = Json, output = super::JsonResponse)]
pub async fn redeem_link(token: String, may_switch: Option<bool>) -> Result<Redemption, Error> {
    let (board, client_address) = get_anonymous_context()?;
    let signed_in = authenticate().await.ok().map(|(_, caller)| caller).filter(|_| may_switch != Some(true));
    let (session, redemption) = board.redeem_sign_in_token(&token, client_address, signed_in.as_ref()).await?;
    set_session_cookie(&board, Some(session))?;
    Ok(redemption)
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "sign-out", input = Json, output = super::JsonResponse)]
pub async fn sign_out() -> Result<(), Error> {
    let (board, _) = get_anonymous_context()?;
    match authenticate().await {
        // The session has already ended, so only the cookie remains to be cleared.
        Err(error) if error.code == ErrorCode::Unauthenticated => {}
        result => board.sign_out(&result?.1).await?,
    }
    set_session_cookie(&board, None)
}

/// Returns the signed-in user and their projects.
#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "viewer", input = GetUrl, output = super::JsonResponse)]
pub async fn get_viewer() -> Result<Versioned<Arc<Viewer>>, Error> {
    let (board, caller) = authenticate().await?;
    board.get_versioned_viewer(&caller).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "invite", input = Json, output = super::JsonResponse)]
pub async fn read_invite(token: String) -> Result<Invitation, Error> {
    let caller = authenticate().await.ok().map(|(_, caller)| caller);
    require_board()?.get_invitation(&token, caller.as_ref()).await
}

/// Accepts the invite `token` as the caller. With `account`, it creates that account and signs it in instead.
#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "accept-invite", input = Json, output = super::JsonResponse)]
pub async fn accept_invite(token: String, account: Option<NewAccount>) -> Result<ProjectId, Error> {
    let Some(account) = account else {
        let (board, caller) = authenticate().await?;
        return board.accept_invite(&caller, &token).await;
    };
    let (board, client_address) = get_anonymous_context()?;
    let (project, session) = board.accept_invite_with_new_account(&token, account, client_address).await?;
    set_session_cookie(&board, Some(session))?;
    Ok(project)
}

/// Returns the scope, remaining lifetime and file pass of the caller's embed token.
#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "token", input = Json, output = super::JsonResponse)]
pub async fn describe_token() -> Result<TokenInfo, Error> {
    let (board, caller) = authenticate().await?;
    board.describe_token(&caller)
}
