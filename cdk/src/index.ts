export * from './check';
export * from './check-options';
export * from './gate';
export * from './options';
