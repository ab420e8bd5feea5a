//! The macros that turn the scenarios into named tests.

/// Makes a module of tests for each suite.
///
/// Write `durable` before an expression that makes a [`DurableFixture`](crate::DurableFixture), or
/// `volatile` before one that makes a [`Fixture`](crate::Fixture). A volatile store gets no test
/// of locks, migrations, damage or bytes written. `server` is `durable` with each test marked
/// `#[ignore]`, for a store whose server not every machine has.
#[macro_export]
macro_rules! conformance {
    ($kind:ident $fixture:expr) => {
        mod host_cancel_reconciliation {
            use super::*;
            $crate::host_cancel_reconciliation!($kind $fixture);
        }
        mod host_scenarios {
            use super::*;
            $crate::host_scenarios!($kind $fixture);
        }
        mod nodes {
            use super::*;
            $crate::nodes!($kind $fixture);
        }
        mod row_contract {
            use super::*;
            $crate::row_contract!($kind $fixture);
        }
        mod store_operations {
            use super::*;
            $crate::store_operations!($kind $fixture);
        }
        mod store_scenarios {
            use super::*;
            $crate::store_scenarios!($kind $fixture);
        }
    };
}

/// Makes a module of tests for a store that keeps schedules. Its arguments are those of
/// [`conformance!`](crate::conformance), which leaves these out because a store need not.
#[macro_export]
macro_rules! schedule_conformance {
    ($kind:ident $fixture:expr) => {
        mod schedules {
            use super::*;
            $crate::named_tests!($kind $fixture, schedules, [
                schedules_are_listed_by_name_and_by_node_and_time
                adding_and_removing_a_schedule_can_be_repeated
                missed_slots_become_one_and_a_slot_is_skipped_while_the_last_works
                a_host_starts_each_slot_and_records_one_that_was_refused
            ], []);
        }
    };
}

/// Makes a module of tests for a store that keeps a trash, and finds the parts of words. Its
/// arguments are those of [`conformance!`](crate::conformance), which leaves these out because a
/// store need not.
#[macro_export]
macro_rules! upkeep_conformance {
    ($kind:ident $fixture:expr) => {
        mod upkeep {
            use super::*;
            $crate::named_tests!($kind $fixture, upkeep, [
                a_rename_happens_once_and_takes_no_name_in_use
                the_trash_hides_a_tree_and_gives_it_back_whole
                an_erasure_goes_in_steps_and_takes_nothing_else
                a_crash_at_any_write_loses_no_record_and_no_worktree
                search_finds_the_starts_of_words_and_of_their_parts
            ], []);
        }
    };
}

/// Makes the tests of the suite `host_cancel_reconciliation` alone.
#[doc(hidden)]
#[macro_export]
macro_rules! host_cancel_reconciliation {
    ($kind:ident $fixture:expr) => {
        $crate::named_tests!($kind $fixture, host_cancel_reconciliation, [
            unconfirmed_cancel_keeps_earlier_success
            target_absent_after_unconfirmed_is_not_canceled
            cancel_with_lost_state_fails_as_unknown
        ], []);
    };
}

/// Makes the tests of the suite `host_scenarios` alone.
#[doc(hidden)]
#[macro_export]
macro_rules! host_scenarios {
    ($kind:ident $fixture:expr) => {
        $crate::named_tests!($kind $fixture, host_scenarios, [
            retries_back_off_then_fail
            hung_session_does_not_block_others
            a_start_never_outlasts_the_release_of_its_runtime
            outbox_is_at_least_once
            repeated_cancel_joins_and_failed_cancel_restarts
            cancel_never_starts_an_agent_or_hits_a_later_turn
            child_cancel_covers_descendants_only
            ignored_cancel_is_killed_after_grace
            unconfirmable_cancel_fails_at_limit
            replayed_reports_apply_once
            queue_is_ordered_durable_and_paused_by_cancel
            uncertain_prompt_is_never_resent
            lost_context_is_never_silent
            startup_interrupts_only_unattached_turns
            deny_follow_up_is_sent_once
            plan_decision_sends_one_prompt
            held_root_settles_on_every_path
            consult_denies_writes_and_returns_answer
            handoff_and_fork_make_independent_roots
        ], [
            bad_row_is_quarantined
        ]);
    };
}

/// Makes the tests of the suite `nodes` alone.
#[doc(hidden)]
#[macro_export]
macro_rules! nodes {
    ($kind:ident $fixture:expr) => {
        $crate::named_tests!($kind $fixture, nodes, [
            a_session_runs_on_its_node_whoever_is_asked
            any_node_answers_cancels_and_removes
            start_and_stop_touch_only_a_nodes_own_work
            a_silent_node_is_unreachable_until_it_catches_up
            a_lost_node_ends_its_turns_as_unknown
            a_lost_node_that_was_only_frozen_is_fenced
            a_node_has_one_life_and_one_home
        ], []);
    };
}

/// Makes the tests of the suite `store_operations` alone.
#[doc(hidden)]
#[macro_export]
macro_rules! store_operations {
    ($kind:ident $fixture:expr) => {
        $crate::named_tests!($kind $fixture, store_operations, [
            prepare_is_idempotent_and_survives_crash
            answer_checkpoint_only_adds_follow_up
            claiming_prepare_has_one_winner
            lease_follows_clock_and_allows_takeover
            startup_requeues_unexpired_lease
            answer_completion_is_atomic_and_session_scoped
            superseded_result_keeps_claimed_answer
            answer_and_tool_completion_converge
            completion_rolls_back_when_event_write_fails
            cancel_completion_on_canceled_turn_clears_error
            cancel_settles_root_and_unconfirmed_child_together
            stored_root_cancel_rejects_late_child
            child_cancel_settles_finished_root
            global_lists_are_ordered_and_limited
        ], [
            migration_reruns_without_its_row
        ]);
    };
}

/// Makes the tests of the suite `store_scenarios` alone.
#[doc(hidden)]
#[macro_export]
macro_rules! store_scenarios {
    ($kind:ident $fixture:expr) => {
        $crate::named_tests!($kind $fixture, store_scenarios, [
            turn_transitions_follow_the_table
            old_attempt_of_same_owner_is_fenced
            settlement_closes_and_late_output_is_kept
            log_resumes_without_gaps
            collaboration_limits_hold
        ], [
            locked_or_newer_store_is_untouched
            streaming_cost_follows_the_chunk
        ]);
    };
}

/// Makes the tests of the suite `row_contract` alone.
#[doc(hidden)]
#[macro_export]
macro_rules! row_contract {
    ($kind:ident $fixture:expr) => {
        $crate::named_tests!($kind $fixture, row_contract, [
            sessions_are_found_by_key_name_and_prefix
            sessions_are_paged_in_the_order_first_written
            latest_root_is_the_last_updated_then_the_newer
            children_and_open_turns_follow_the_tree
            turns_are_paged_within_their_session
            queue_holds_waiting_prompts_by_position
            interactions_are_listed_by_turn_and_scope
            operations_are_listed_by_subject_scope_and_age
            runtimes_are_listed_replaced_and_deleted
            collaborations_are_found_by_target_and_debt
            messages_are_paged_by_session_and_turn
            message_text_is_its_chunks_byte_for_byte
            search_needs_every_word_and_takes_any_query
            events_are_read_by_scope_after_a_cursor
            a_page_of_events_ends_past_its_size
            outbox_holds_operation_events_until_acknowledged
            delete_takes_one_session_whole_and_keeps_the_head
            failed_transaction_leaves_nothing
            a_failure_does_not_undo_its_neighbours
            commits_are_announced_with_their_cursors
        ], [
            everything_survives_reopening
            damaged_rows_are_left_out_of_lists
            damaged_operation_is_listed_and_keeps_its_payload
            damaged_event_is_unreadable_at_its_cursor
        ]);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! named_tests {
    (durable $fixture:expr, $suite:ident, [$($any:ident)*], [$($durable:ident)*]) => {
        $crate::named_tests!(volatile $fixture, $suite, [$($any)* $($durable)*], []);
    };
    (server $fixture:expr, $suite:ident, [$($any:ident)*], [$($durable:ident)*]) => {
        $crate::named_tests!(ignored $fixture, $suite, [$($any)* $($durable)*]);
    };
    (ignored $fixture:expr, $suite:ident, [$($name:ident)*]) => {$(
        #[test]
        #[ignore = "needs a database server"]
        fn $name() {
            $crate::suites::$suite::$name(&$fixture);
        }
    )*};
    (volatile $fixture:expr, $suite:ident, [$($name:ident)*], $durable:tt) => {$(
        #[test]
        fn $name() {
            $crate::suites::$suite::$name(&$fixture);
        }
    )*};
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    fn scenarios_in(path: &Path) -> Vec<String> {
        if let Ok(entries) = fs::read_dir(path) {
            return entries.flat_map(|entry| scenarios_in(&entry.unwrap().path())).collect();
        }
        let source = fs::read_to_string(path).unwrap();
        let name = |line: &str| Some(line.strip_prefix("pub fn ")?.split_once('(')?.0.to_owned());
        source.lines().filter_map(name).collect()
    }

    #[test]
    fn every_scenario_is_made_into_a_test() {
        let listed: Vec<_> = include_str!("macros.rs").lines().map(str::trim).collect();
        let scenarios = scenarios_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/suites"));
        let from_spec = scenarios_in(Path::new(env!("OUT_DIR")));
        assert!(!scenarios.is_empty() && !from_spec.is_empty());
        for name in scenarios.into_iter().chain(from_spec) {
            assert!(listed.contains(&name.as_str()), "no macro names {name}");
        }
    }
}
