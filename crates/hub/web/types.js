// The shapes that the hub sends. /api/openapi.json describes them in full.

/**
 * @typedef {{command: string, args: Record<string, any>, asks?: string[]}} Payload
 * @typedef {{id: string, kind: string, objectType: string, title: string, subtitle?: string,
 *   requiresApproval?: boolean, payload: Payload, workspaceId?: string, failed?: boolean}} Row
 * @typedef {{results: Row[], typed: Row | null, understood: boolean, typedLeads: boolean,
 *   problems: string[]}} Found
 * @typedef {{cmd: string, args: Record<string, any>, success: boolean, output?: string, error?: string,
 *   code?: string, data?: any, timestamp: string}} Result
 * @typedef {{name: string, hint: string, isRequired: boolean, isSecret: boolean, isClosed: boolean,
 *   shape: "line" | "prose" | "content" | "number" | "list", choices: string[], labels: string[],
 *   entries: string[]}} Field
 * @typedef {Record<string, string[]>} Typed The entries of each field, by its name.
 * @typedef {{label: string, payload: Payload}} Step
 * @typedef {{text: string, steps: Step[]}} Advised
 * @typedef {{title: string, payload: Payload, fields: Field[], typed?: Typed}} Form
 * @typedef {{key: string, label: string, needs: "nothing" | "reason" | "scope" | "words"}} Choice
 * @typedef {{id: number, session: string, intent: string | null, asked_at: string, choices: Choice[],
 *   question: {stake: string, topic: string, title: string, detail: string, scope?: string[], options?: string[]},
 *   answer: {verdict: string, reason?: string, scope?: string[]} | null,
 *   answered_by: string | null, answered_at: string | null,
 *   revoked: boolean}} Approval
 * @typedef {{ok: boolean, result?: Result, approval?: Approval, form?: Form, advised?: Advised}} Executed
 * @typedef {{input?: string, payload?: Payload, fields?: Typed, shown?: Typed, workspaceId?: string}} Request
 * @typedef {{id: string, title: string, kind: string, keys: string[], requiresApproval: boolean,
 *   directive: string | null}} Command
 * @typedef {{id: string, workspaces: string[], guard: string, notices: string[], commands: Command[],
 *   slashes: [name: string, title: string][]}} Overview
 * @typedef {{id: string, name: string, status: string, scope: string[], checks: string[], dependsOn: string[],
 *   blockedReason: string | null, files: number, undone: number}} Intent
 * @typedef {{time: string | null, source: string, change: string, path: string, moved_from: string | null,
 *   added: number, removed: number, intent: string | null, session: string | null, model: string | null,
 *   command: string | null, unconfirmed: boolean}} Change
 * @typedef {string | {tag: string, detail?: string, children: any[]}} Markdown
 * @typedef {{id: string, cmd: string, subject: string, args: Record<string, any>}} ToolCall
 * @typedef {{id: number, turn: number, at: string, text: string} & ({role: "person"} | {role: "note"}
 *   | {role: "model", markdown: Markdown[], reasoning: string, calls: ToolCall[]}
 *   | {role: "result", call: string, failed: boolean})} Entry
 * @typedef {{title: string | null, model: string | null, intent: string | null, rewound: number, entries: Entry[],
 *   hasEarlier: boolean, isElsewhere: boolean, isWorking: boolean, unread: string[], problem: string | null,
 *   isKnown: boolean, retrying: string | null,
 *   needsModel: boolean, notices: string[], contextPercent: number | null, cost: number | null,
 *   live: {text: string, reasoning: string, output: string, markdown: Markdown[]} | null,
 *   shell: {command: string, output: string, ending: string | null, masked: boolean} | null}} Conversation
 */

/**
 * What a view is given: the element to fill, the rest of the path, the query, and a signal that it has been left.
 * @typedef {{root: HTMLElement, name: string, query: URLSearchParams, left: AbortSignal}} Visit
 */

export {};
