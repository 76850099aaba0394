drop table if exists domain_signals, knowledge_domains, signals cascade;

create table signals (
    lookup_key text primary key,
    workspace_id text not null,
    content text not null default ''
);

create table knowledge_domains (
    id text primary key,
    slug text not null unique,
    classifier_prompt text not null default ''
);

create table domain_signals (
    signal_id text not null references signals on delete cascade,
    domain_id text not null references knowledge_domains on delete cascade,
    source text not null check (source in ('classifier', 'manual')),
    primary key (signal_id, domain_id, source)
);
