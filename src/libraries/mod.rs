//! What code outside the repository does: the class library, packages and test frameworks.
//!
//! etp never reads a package. It goes by names, and assumes the most of any name that it does not know. What it does
//! know is in `catalog`, one file for each library. Such a file holds a table, and may hold rules:
//!
//! - A **table** is a list of rows, each of which says one thing about some names. Rows have no order: all that match
//!   apply. `table` defines them, and `lookup` indexes all tables once and answers the questions of the source front
//!   end, the carrier front end and `select`.
//! - **Rules** add edges to the graph, for a library that calls code which no source line names. They may stand in for
//!   a scan, so that a request or a message reaches only its own handler. That narrows only edits of bodies, since
//!   everyone who starts the framework still inspects the declarations of every handler. `rules` defines them.
//!
//! To support a library, add its file to `catalog` and name it in the list in `catalog/mod.rs`. `catalog/moq.rs` is a
//! short table, and `catalog/entity_framework.rs` a table with rules.

mod catalog;
pub mod compiled;
mod interfaces;
mod lookup;
mod messages;
pub mod recording;
mod role;
mod rules;
pub mod runtime;
pub mod sharing;
mod table;

pub use self::{
    catalog::{
        system_core::CONVERSION_GROUPS, system_files as files, system_http as http, system_reflection as reflection,
    },
    interfaces::declared_members,
    lookup::{
        callbacks, common_types, conventions, forwarded_grant, is_familiar_namespace, member_called_by_name,
        member_facts, method_grant, text_facts, type_facts, type_grant,
    },
    role::Role,
    rules::{Claim, Code, CoreRules, LibraryRules, Step, reasons, step},
    table::{Callbacks, Conventions, Form, Reference},
};
