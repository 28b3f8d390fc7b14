//! Creates and looks up actors.

use crate::{
    model::{Actor, ActorKey, ActorLookup, ErrorCode, NewActor, Result, Validator, limits, text},
    server::{
        board::{Board, Caller, begin},
        store::{
            Record,
            actors::{self, ActorRow},
        },
    },
};

impl Board {
    pub async fn create_actor(&self, caller: &Caller, actor: NewActor) -> Result<Actor> {
        caller.require_manager()?;
        let mut validator = Validator::default();
        let display_name = actor.display_name.as_deref().filter(|name| !text::trim(name).is_empty());
        let actor = NewActor {
            subject_type: validator.validate_line("subject_type", &actor.subject_type, limits::MAX_NAME_CHARS),
            external_key: validator.validate_line("external_key", &actor.external_key, limits::MAX_NAME_CHARS),
            display_name: display_name
                .map(|name| validator.validate_line("display_name", name, limits::MAX_NAME_CHARS)),
            metadata: actor.metadata,
        };
        validator.validate_json_size("metadata", &actor.metadata, limits::MAX_METADATA_BYTES);
        validator.finish()?;

        let mut command = begin!(self, caller, "create_actor", actor);
        let row = ActorRow::new(actor);
        if !row.insert_if_absent(command.conn()).await? {
            return Err(ErrorCode::Conflict
                .with_message("An actor with this subject_type and external_key exists; see /ai/actors/lookup."));
        }
        command.commit(row.into()).await
    }

    /// Finds an actor by subject type and external key.
    pub async fn look_up_actor(&self, caller: &Caller, key: ActorKey) -> Result<ActorLookup> {
        caller.require_manager()?;
        let subject_type = text::join_lines(&key.subject_type);
        let external_key = text::join_lines(&key.external_key);
        let actor = actors::find(&mut *self.database().read().await?, &subject_type, &external_key).await?;
        Ok(ActorLookup { actor: actor.map(Into::into) })
    }
}
