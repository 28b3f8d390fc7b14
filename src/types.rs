//! The types that hooks return and components accept.

pub use crate::model::{
    ActorId, AgentId, AgentPresence, AgentRole, Answer, AnswerKind, AnswerSubmission, AnswerValue, ApprovalDecision,
    ApprovalMode, ApprovalSubmission, Artifact, Assignment, AssignmentId, AssignmentStatus, Attachment, Attachments,
    Author, AuthorKind, BoardColumn, CallToAction, ChatState, Choice, Comment, CommentEdit, CommentId, CompactJson,
    Deliverable, Error, ErrorCode, Event, EventDetail, EventId, EventKind, FieldError, FileContent, FileRef, Files,
    GrantDuration, GrantMatch, GrantOptions, ListingQuery, MemberRole, Message, MessageId, MessageKind, NewComment,
    NewTask, Notification, NotificationId, Outcome, Page, PendingApproval, PendingQuestion, Preview, PreviewContent,
    ProjectId, ProjectStatus, Question, RequestFuture, RequestId, Result, ResultPayload, SafeHtml, Schedule,
    ScheduleInput, ScheduleKind, Severity, Table, Task, TaskAction, TaskEdit, TaskFilter, TaskId, TaskOrder, TaskRef,
    TaskScope, TaskStatus, TaskSummary, Thread, ThreadId, ThreadPurpose, Timestamp, ToolRequest, Version,
    WorkspaceEntry, WorkspaceListing,
};
