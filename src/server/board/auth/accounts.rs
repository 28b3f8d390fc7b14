//! User accounts: the first administrator, and a person's own name, email and password.

use std::{sync::Arc, time::Duration};

use unicode_normalization::UnicodeNormalization;

use crate::{
    model::{
        AccountEdit, ActorId, Done, Error, ErrorCode, NewActor, Result, Topic, Validator, Versioned, Viewer, limits,
        require_unchanged, text,
    },
    server::{
        board::{Board, Caller, begin},
        secret,
        store::{
            ChangeEvent, Record, UnixMillis,
            actors::{self, ActorRow},
            credentials::{self, CredentialKind},
            projects,
        },
    },
};

/// How long a session created from a sign-in link may set a password without the current one.
const PASSWORD_RESET_WINDOW: Duration = Duration::from_mins(30);

/// Trims and lowercases `email`, and converts it to Unicode NFC.
pub(in crate::server::board) fn normalize_email(email: &str) -> String {
    text::trim(email).to_lowercase().nfc().collect()
}

/// Adds an error to `validator` for a malformed `email`, and for a `password` that is too short or too long.
pub(in crate::server::board) fn validate_sign_in_details(
    email: Option<&str>,
    password: Option<&str>,
    validator: &mut Validator,
) {
    if let Some(email) = email {
        let is_address = email.split_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.is_empty());
        validator.require(
            is_address && !email.contains(char::is_whitespace),
            "email",
            "must look like name@example.com",
        );
        validator.validate_max("email", email.chars().count(), limits::MAX_NAME_CHARS, "characters");
    }
    if let Some(password) = password {
        let min_chars = limits::MIN_PASSWORD_CHARS;
        validator.require(
            password.chars().count() >= min_chars,
            "password",
            &format!("needs at least {min_chars} characters"),
        );
        validator.validate_max("password", password.len(), limits::MAX_PASSWORD_BYTES, "bytes");
    }
}

impl Board {
    /// Creates the administrator on the first start. Returns their id, and `true` if they have no password or link
    /// session.
    pub async fn ensure_admin(&self) -> Result<(ActorId, bool)> {
        let mut tx = self.database().write().await?;
        let name = Some("Administrator".into());
        let new_admin = NewActor {
            subject_type: "taskwatch".into(),
            external_key: "administrator".into(),
            display_name: name,
            metadata: None,
        };
        ActorRow { is_admin: true, ..ActorRow::new(new_admin) }.insert_if_absent(tx.conn()).await?;
        let admin = actors::find_first_admin(tx.conn()).await?.ok_or_else(|| Error::not_found("administrator"))?;
        let is_locked_out =
            admin.password_hash.is_none() && !credentials::has_link_session(tx.conn(), admin.id).await?;
        tx.commit().await?;
        Ok((admin.id, is_locked_out))
    }

    pub async fn get_versioned_viewer(&self, caller: &Caller) -> Result<Versioned<Arc<Viewer>>> {
        self.read_versioned(caller, Topic::Account, self.get_viewer(caller)).await
    }

    /// Returns the signed-in person's account and projects, from the cache if possible.
    pub(in crate::server::board) async fn get_viewer(&self, caller: &Caller) -> Result<Arc<Viewer>> {
        let person = caller.require_person()?;
        let read = async {
            let mut conn = self.database().read().await?;
            let person = actors::get(&mut conn, person.id).await?;
            let projects = projects::list_links(&mut conn, person.id).await?;
            Ok(Arc::new(Viewer {
                id: person.id,
                name: person.name().into(),
                has_password: person.password_hash.is_some(),
                email: person.email,
                is_admin: caller.is_admin(),
                may_set_password: caller.is_local_session(),
                projects,
            }))
        };
        self.caches().viewers.get_or_load((caller.credential().id, person.id), read).await
    }

    /// Applies `edit` to the caller's own account. A new password revokes every other session.
    pub async fn update_account(&self, caller: &Caller, edit: AccountEdit) -> Result<Done> {
        let person = caller.require_person()?;
        let mut validator = Validator::default();
        let name = edit.name.as_deref().map(|name| validator.validate_line("name", name, limits::MAX_NAME_CHARS));
        let email = edit.email.as_deref().map(normalize_email).filter(|email| Some(email) != person.email.as_ref());
        validate_sign_in_details(email.as_deref(), edit.password.as_deref(), &mut validator);
        let has_email = email.is_some() || person.email.is_some();
        validator.require(edit.password.is_none() || has_email, "email", "is needed to sign in with a password");
        validator.finish()?;

        if email.is_some() || edit.password.is_some() {
            self.confirm_account_holder(caller, person, edit.current_password.as_deref()).await?;
        }
        let password_hash = match &edit.password {
            Some(password) => Some(secret::hash_password(password).await?),
            None => None,
        };

        let mut command = begin!(self, caller, "update_account", name, edit.email, password_hash.is_some());
        let mut account = actors::lock(command.conn(), person.id).await?;
        require_unchanged(
            edit.expected.as_ref(),
            serde_json::json!({ "name": account.name(), "email": account.email }),
        )?;
        if let Some(email) = &email
            && actors::find_by_email(command.conn(), email).await?.is_some()
        {
            return Err(ErrorCode::Conflict.with_message("Another account has this email."));
        }
        if password_hash.is_some() {
            credentials::delete_all_except(command.conn(), person.id, caller.credential().id).await?;
        }
        account.display_name = name.or(account.display_name);
        account.email = email.or(account.email);
        account.password_hash = password_hash.or(account.password_hash);
        account.updated_at = UnixMillis::now();
        account.update(command.conn()).await?;
        command.tx.publish_on_commit(ChangeEvent::AccessChanged);
        command.commit(Done {}).await
    }

    /// Checks that `caller` may change the email or password of `person`.
    ///
    /// `password` must be the current one, unless none is set or the session is within [`PASSWORD_RESET_WINDOW`].
    async fn confirm_account_holder(&self, caller: &Caller, person: &ActorRow, password: Option<&str>) -> Result<()> {
        let session = caller.credential();
        if !caller.is_local_session() {
            return Err(ErrorCode::Forbidden
                .with_message("A session that began with a ticket cannot change the email or password."));
        }
        let is_reset =
            session.kind == CredentialKind::LinkSession && session.created_at.is_within(PASSWORD_RESET_WINDOW);
        if is_reset || person.password_hash.is_none() {
            return Ok(());
        }
        let attempt = self.sign_in_limits().begin_attempt(person.email.as_deref(), None)?;
        let is_match = secret::verify_password(password.unwrap_or_default(), person.password_hash.as_deref()).await?;
        if !is_match {
            return Err(Error::invalid("current_password", "is missing or wrong"));
        }
        attempt.succeed();
        Ok(())
    }
}
